// An origin that answers with its name, the version of HTTP, the host, the target and the body's length.
// Its arguments are the name, a port or a socket's path, and `h2c` or a PEM file for HTTP/2.

import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import http2 from 'node:http2';

const [name, place, protocol] = process.argv.slice(2);
let isSick = false;

function answer(request, response) {
  const { url, headers, httpVersionMajor } = request;
  const host = headers[':authority'] ?? headers.host;
  if (url === '/toggle-health') isSick = !isSick;
  if (url === '/healthz') return response.writeHead(isSick || host !== 'shop.test' ? 503 : 204).end();
  if (url === '/headers') return response.end(JSON.stringify(headers));
  if (url === '/large') return response.end(Buffer.alloc(8 << 20, 'x'));
  if (url === '/silent') return;
  if (url === '/crash' || url === `/${name}-dies-after-its-head`) {
    console.log('crashed');
    return request.socket.end(url === '/crash' ? '' : 'HTTP/1.1 200 OK\r\ncontent-length: 5\r\n\r\n');
  }
  let length = 0;
  request.on('data', (bytes) => (length += bytes.length)).on('error', () => {});
  request.on('end', () => response.end(`${name} ${httpVersionMajor} ${host} ${url} ${length}`));
}

const pem = protocol && protocol !== 'h2c' && readFileSync(protocol);
const server = pem ? http2.createSecureServer({ cert: pem, key: pem }) : protocol ? http2.createServer() : createServer();
server.on('request', answer);
server.listen(place.startsWith('/') ? { path: place } : { port: Number(place), host: '127.0.0.1' }, () => console.log('listening'));
