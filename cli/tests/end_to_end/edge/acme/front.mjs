// Stands before Pebble. It logs each request, and gives the answers of a real authority that Pebble has no setting for.

import { readFileSync } from 'node:fs';
import { createServer, request as forward } from 'node:https';
import { buffer } from 'node:stream/consumers';

const [port, pebblePort, pemFile, script] = process.argv.slice(2);
const pem = readFileSync(pemFile);
/** Each of `answers` is given once, to the next request for its path. A `window` is in seconds from then. */
const { answers = [], hidesRenewalInfo = false } = JSON.parse(script);

const decoded = (text) => JSON.parse(Buffer.from(text ?? '', 'base64url').toString() || '{}');

createServer({ cert: pem, key: pem }, async (request, response) => {
  const { method, url, headers } = request;
  const body = await buffer(request);
  const signed = JSON.parse(body.toString() || '{}');
  const key = Buffer.from(decoded(signed.protected).jwk?.x ?? '', 'base64url');
  const now = Date.now();
  console.log(JSON.stringify({ ms: now, url, payload: decoded(signed.payload), key: [...key] }));

  const position = answers.findIndex((answer) => url.includes(answer.path));
  if (position >= 0) {
    const [{ status, retryAfter, problem, window }] = answers.splice(position, 1);
    const [start, end] = (window ?? []).map((seconds) => new Date(now + 1000 * seconds).toISOString());
    const content = window ? { suggestedWindow: { start, end } } : { type: `urn:ietf:params:acme:error:${problem}`, detail: 'not now' };
    return response.writeHead(status, retryAfter ? { 'retry-after': retryAfter } : {}).end(JSON.stringify(content));
  }
  const options = { host: '127.0.0.1', port: pebblePort, path: url, method, headers, ca: pem, servername: 'localhost' };
  forward(options, async (answer) => {
    let content = await buffer(answer);
    if (url === '/dir' && hidesRenewalInfo) content = JSON.stringify({ ...JSON.parse(content), renewalInfo: undefined });
    delete answer.headers['content-length'];
    response.writeHead(answer.statusCode, answer.headers).end(content);
  }).on('error', () => response.destroy()).end(body);
}).listen(Number(port), '127.0.0.1');
