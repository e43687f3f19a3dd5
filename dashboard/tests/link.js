// A slow link between the page and a hub.

import { once } from 'node:events';
import { createServer, request } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';

const DELAY_MS = 400;

/** Every answer of the API comes late. The hub has then already done what it was asked. */
export async function slowLink(t, hub) {
  const holds = [];
  const server = createServer((asked, reply) => {
    const forwarded = request(hub.url + asked.url, { method: asked.method, headers: asked.headers }, async (answer) => {
      const body = await buffer(answer).catch(() => null);
      const index = holds.findIndex((hold) => `${asked.method} ${asked.url}`.startsWith(hold.start));
      const fate = await (index >= 0 ? holds.splice(index, 1)[0].meet() : sleep(/^\/$|^\/ui\/files/.test(asked.url) ? 0 : DELAY_MS));
      // A browser would quietly send the request again after a mere hang-up.
      if (fate === 'lost' || !body) reply.writeHead(504).end();
      else reply.writeHead(answer.statusCode, answer.headers).end(body);
    });
    asked.pipe(forwarded.on('error', () => reply.destroy()));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.after(() => server.close().closeAllConnections());
  const url = `http://127.0.0.1:${server.address().port}`;
  return {
    url,
    link: hub.link.replace(hub.url, url),
    /** Keeps back the next answer to a request such as `POST /ui/draft`. Once it has one, it gives `release` and `lose`. */
    hold: (start) => new Promise((held) => {
      holds.push({ start, meet: () => new Promise((decide) => held({ release: () => decide(), lose: () => decide('lost') })) });
    }),
  };
}
