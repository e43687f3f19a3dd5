// Solves the challenge; challenge.rs says how. It stops, and says why, wherever a reload would only bring it back.

const MAX_TRIES = 3;
const BATCH = 512;

const message = /** @type {HTMLElement} */ (document.getElementById('message'));
const { ticket, bits, lifetime } = message.dataset;

/** @param {string} name */
function cookie(name) {
  return document.cookie.split('; ').find((it) => it.startsWith(`${name}=`))?.slice(name.length + 1);
}

/** Says whether the browser kept it. @param {string} name @param {string} value @param {number} seconds */
function store(name, value, seconds) {
  document.cookie = `${name}=${value}; Max-Age=${seconds}; Path=/; SameSite=Lax${location.protocol === 'https:' ? '; Secure' : ''}`;
  return document.cookie.split('; ').includes(`${name}=${value}`);
}

async function solve() {
  const encoder = new TextEncoder();
  for (let first = 0; ; first += BATCH) {
    const proofs = Array.from({ length: BATCH }, (_, index) => `${ticket}.${first + index}`);
    const hashes = await Promise.all(proofs.map((proof) => crypto.subtle.digest('SHA-256', encoder.encode(proof))));
    const found = hashes.findIndex((hash) => Math.clz32(new DataView(hash).getUint32(0)) >= Number(bits));
    if (found >= 0) return proofs[found];
  }
}

/** What the visitor is to be told. */
async function pass() {
  const needsCookies = 'This check needs cookies. Allow them for this site, then reload the page.';
  if (!crypto.subtle) return 'This check needs HTTPS. Open this page at its https:// address.';
  if (!navigator.cookieEnabled || !store('whorl_tries', cookie('whorl_tries') ?? '0', 60)) return needsCookies;
  if (Number(cookie('whorl_tries')) >= MAX_TRIES) {
    store('whorl_tries', '0', 0);
    return 'Your browser passed the check, but the site keeps asking. Your address may be changing, as some VPNs make it do. Reload the page to try again.';
  }
  message.textContent = 'Checking your browser. This takes a moment.';
  if (!store('whorl_clearance', await solve(), Number(lifetime))) return needsCookies;
  store('whorl_tries', String(Number(cookie('whorl_tries') ?? 0) + 1), 60);
  location.reload();
  return 'Done. Taking you to the site.';
}

message.textContent = await pass().catch(() => 'This check needs cookies and JavaScript, and your browser refused it one of them.');
