// A bot that signs its requests with Cloudflare's implementation of Web Bot Auth.
//   signer.mjs                   prints a new private key
//   signer.mjs KEY REQUEST       prints the headers that sign {url, agent, method, age, components}
import { generateKeyPairSync } from 'node:crypto';
import { signatureHeaders } from 'web-bot-auth';
import { signerFromJWK } from 'web-bot-auth/crypto';

const LIFETIME_MS = 600_000;

async function sign(key, { url, agent, method = 'GET', age = 0, components }) {
  const headers = { 'Signature-Agent': `"${agent}"` };
  const created = new Date(Date.now() - age * 1000);
  const expires = new Date(created.getTime() + LIFETIME_MS);
  const request = new Request(url, { method, headers });
  const signer = await signerFromJWK(key);
  return { ...headers, ...(await signatureHeaders(request, signer, { created, expires, components })) };
}

const newKey = () => generateKeyPairSync('ed25519').privateKey.export({ format: 'jwk' });
const [key, request] = process.argv.slice(2).map((argument) => JSON.parse(argument));
console.log(JSON.stringify(key ? await sign(key, request) : newKey()));
