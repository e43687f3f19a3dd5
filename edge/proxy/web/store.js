// Stores a pass where its Set-Cookie header may not reach the browser.

const message = /** @type {HTMLElement} */ (document.getElementById('whorl-message'));
const { cookie, page, passed = '' } = message.dataset;

if (cookie) {
  document.cookie = cookie;
  if (document.cookie.split('; ').includes(cookie.split(';')[0])) {
    message.textContent = passed;
    if (page) location.replace(page + location.hash);
  }
}
