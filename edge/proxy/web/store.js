// Stores a pass where its Set-Cookie header may not reach the browser.

const message = /** @type {HTMLElement} */ (document.getElementById('whorl-message'));
const { cookie, page, sent, passed = '' } = message.dataset;

// Firefox's thumbnailer lets a page store cookies, but sends none. Another pass would only lead back here.
const isWithheld = !sent && document.cookie.split('; ').some((it) => it.startsWith('whorl_clearance='));

if (cookie && !isWithheld) {
  document.cookie = cookie;
  if (document.cookie.split('; ').includes(cookie.split(';')[0])) {
    message.textContent = passed;
    if (page) location.replace(page + location.hash);
  }
}
