// The token that the page shows the hub. It is no cookie, so no other origin can have the browser send it.

const dialog = /** @type {HTMLDialogElement} */ (document.querySelector('#token'));
const field = /** @type {HTMLInputElement} */ (dialog.querySelector('input'));

/** @type {Promise<boolean> | null} */
let asking = null;

/** From the link that a hub prints. It must not stay in the address, which people pass around. */
export function takeTokenFromAddress() {
  const given = location.hash.match(/^#token=([!-~]+)$/)?.[1];
  if (!given) return;
  localStorage.setItem('whorl-token', given);
  history.replaceState(null, '', '#/');
}

/** @returns {Record<string, string>} */
export function authorization() {
  const token = localStorage.getItem('whorl-token');
  return token ? { authorization: `Bearer ${token}` } : {};
}

/** Says whether one was given. @param {string} why */
export function askForToken(why) {
  /** @type {HTMLElement} */ (dialog.querySelector('p')).textContent = `The hub says: ${why}.`;
  return (asking ??= new Promise((done) => {
    dialog.onclose = () => {
      const given = field.validity.valid && dialog.returnValue === 'use' && field.value.trim();
      if (given) localStorage.setItem('whorl-token', given);
      field.value = '';
      dialog.returnValue = '';
      asking = null;
      done(Boolean(given));
    };
    dialog.showModal();
  }));
}

/** @type {HTMLElement} */ (dialog.firstElementChild).onsubmit = (event) => {
  event.preventDefault();
  dialog.close('use');
};
