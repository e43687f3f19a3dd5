// A site that makes a browser connect three times: afresh, resumed, and for a WebSocket. It prints each request with
// the first bytes of its connection. Its arguments are a port, a key and a certificate.

import { readFileSync } from 'node:fs';
import { createSecureServer } from 'node:http2';
import { connect, createServer } from 'node:net';

const [port, key, cert] = process.argv.slice(2);
const PAGE = `<script type="module">
  for (let tries = 0; tries < 50 && (await fetch('/again').then((it) => it.text(), () => '')) !== 'true'; tries++);
  new WebSocket('wss://' + location.host + '/socket');
</script>`;

const firstBytes = new Map();
function print({ socket, url, rawHeaders, httpVersion }) {
  const hello = [...firstBytes.get(socket.remotePort)].flatMap((bytes) => [...bytes]);
  console.log(JSON.stringify({ path: url, resumed: socket.isSessionReused(), hello, rawHeaders, httpVersion }));
}

const site = createSecureServer({ key: readFileSync(key), cert: readFileSync(cert), allowHTTP1: true }, (request, response) => {
  print(request);
  response.setHeader('content-type', 'text/html');
  response.end(request.url === '/' ? PAGE : String(request.socket.isSessionReused()));
  request.stream?.session.close();
});
site.on('upgrade', print).listen(0, '127.0.0.1');

createServer((client) => {
  const inner = connect(site.address().port, '127.0.0.1', () => {
    const sent = [];
    firstBytes.set(inner.localPort, sent);
    client.on('data', (bytes) => sent.push(bytes)).pipe(inner).pipe(client);
  });
  for (const socket of [client, inner]) socket.on('error', () => (client.destroy(), inner.destroy()));
}).listen(port, '127.0.0.1', () => console.log('listening'));
