import { once } from 'node:events';
import { createServer, type IncomingHttpHeaders } from 'node:http';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';
import type { TestContext } from 'node:test';

export interface Received {
  url: string | undefined;
  headers: IncomingHttpHeaders;
  body: Buffer;
}

export interface Receiver {
  url: string;
  /** How it answers from now on. */
  status: number;
  reply: string;
  headers?: Record<string, string>;
  requests: Received[];
}

/** Listens on loopback until the test ends. */
export async function startReceiver(t: TestContext, status = 200, reply = 'ok'): Promise<Receiver> {
  const server = createServer((request, response) => {
    void buffer(request).then((body) => {
      receiver.requests.push({ url: request.url, headers: request.headers, body });
      response.writeHead(receiver.status, receiver.headers).end(receiver.reply);
    });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.after(() => server.close().closeAllConnections());
  const receiver: Receiver = { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/hooks`, status, reply, requests: [] };
  return receiver;
}
