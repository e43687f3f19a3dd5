// An origin that answers with what it was asked, except on a few paths.

import { createHash } from 'node:crypto';
import { createServer } from 'node:http';

const held = [];
let connections = 0;

const server = createServer({ maxHeaderSize: 1 << 17 }, (request, response) => {
  const { url, method, headers } = request;
  if (url === '/release') held.splice(0).forEach((it) => it.end('last'));
  if (url.startsWith('/page/')) return response.writeHead(200, { 'content-type': 'text/html', 'cache-control': 'max-age=60' }).end('<h1>A page</h1>');
  if (url === '/large') return response.end(Buffer.alloc(64 << 20));
  if (url === '/mirror') return request.pipe(response);
  if (url === '/silent' || url === '/held') {
    if (url === '/held') response.write('first');
    return held.push(response);
  }
  if (url === '/flaky' && request.socket.wasUsed) return request.socket.destroy();
  request.socket.wasUsed = true;
  const hash = createHash('sha256');
  request.on('data', (bytes) => hash.update(bytes)).on('error', () => {});
  request.on('end', () => {
    response.writeHead(url === '/login' ? 401 : 200, { 'content-type': 'application/json', 'cache-control': 'max-age=60' });
    response.end(JSON.stringify({ url, method, headers, connections, sha256: hash.digest('hex') }));
  });
});
server.on('connection', () => connections++);
server.on('upgrade', (request, socket) => {
  socket.write(`HTTP/1.1 101 Switching Protocols\r\nconnection: upgrade\r\nupgrade: ${request.headers.upgrade}\r\n\r\n`);
  socket.on('error', () => {}).pipe(socket);
});
server.listen(Number(process.argv[2]), '127.0.0.1', () => console.log('listening'));
