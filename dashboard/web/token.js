// The token that the page shows the hub. It is no cookie, so no other origin can have the browser send it.

const STORED = 'whorl-token';

const dialog = /** @type {HTMLDialogElement} */ (document.querySelector('#token'));
const field = /** @type {HTMLInputElement} */ (dialog.querySelector('input'));
const why = /** @type {HTMLElement} */ (dialog.querySelector('#token-why'));
const wrong = /** @type {HTMLElement} */ (dialog.querySelector('#token-wrong'));

/** @type {Promise<string | null> | null} */
let asking = null;

export function storedToken() {
  return localStorage.getItem(STORED);
}

/** Only once the hub has taken it, so that a typo does not replace one that works. @param {string} token */
export function keepToken(token) {
  localStorage.setItem(STORED, token);
}

export function forgetToken() {
  localStorage.removeItem(STORED);
}

/** From the link that a hub prints. It must not stay in the address, which people pass around. */
export function takeTokenFromAddress() {
  const given = location.hash.match(/^#token=([!-~]+)$/)?.[1];
  if (given) history.replaceState(null, '', '#/');
  return given;
}

/** Null if the user cancels. @param {string} cause @param {boolean} wasWrong whether the last one that was typed was */
export function askForToken(cause, wasWrong) {
  why.textContent = `The hub says: ${cause}.`;
  wrong.hidden = !wasWrong;
  return (asking ??= new Promise((done) => {
    dialog.onclose = () => {
      const given = dialog.returnValue === 'use' ? field.value.trim() : null;
      field.value = '';
      dialog.returnValue = '';
      asking = null;
      done(given);
    };
    dialog.showModal();
  }));
}

dialog.querySelector('form')?.addEventListener('submit', (event) => {
  event.preventDefault();
  dialog.close('use');
});
dialog.querySelector('button[type=button]')?.addEventListener('click', () => dialog.close());
