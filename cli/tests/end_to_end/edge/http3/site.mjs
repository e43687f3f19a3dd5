// An origin that logs what it is asked. Its page, which lies behind a challenge, keeps asking.

import { createServer } from 'node:http';

const PAGE = "<script>setInterval(() => fetch('/checked/again', { cache: 'no-store' }), 200)</script>";

createServer(({ url, headers }, response) => {
  console.log(JSON.stringify({ url, headers }));
  if (url === '/') return response.writeHead(302, { location: '/checked' }).end();
  response.writeHead(200, { 'content-type': 'text/html', 'alt-svc': 'clear' }).end(PAGE);
}).listen(Number(process.argv[2]), '127.0.0.1', () => console.log('listening'));
