// Stores a pass where its Set-Cookie header may not reach the browser.

const message = /** @type {HTMLElement} */ (document.getElementById('message'));
const { cookie, page } = message.dataset;

if (cookie) {
  document.cookie = cookie;
  if (document.cookie.split('; ').includes(cookie.split(';')[0])) {
    message.textContent = 'Your browser has passed the check. Go back, and open the link again.';
    if (page) location.replace(page + location.hash);
  }
}
