import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";

/** A loopback proxy in front of one of the test's own servers. It records what is sent, and loses replies on request. */
export async function startProxy(port: number) {
  const sockets = new Set<Socket>();
  const state = { port, sent: [] as string[], cuts: 0 };
  let doomed: RegExp | undefined;

  const server = createServer((client) => {
    const upstream = connect(state.port, "127.0.0.1");
    let losesReply = false;
    const cut = () => [client, upstream].forEach((socket) => socket.destroy());
    for (const socket of [client, upstream]) sockets.add(socket.on("error", cut).on("close", cut).setNoDelay());
    client.on("data", (data) => {
      state.sent.push(data.toString());
      if (doomed?.test(data.toString())) [losesReply, doomed] = [true, undefined];
      upstream.write(data);
    });
    upstream.on("data", (data) => {
      if (!losesReply) return void client.write(data);
      state.cuts += 1;
      cut();
    });
  }).listen(0, "127.0.0.1");
  await once(server, "listening");

  return Object.assign(state, {
    url: `redis://127.0.0.1:${(server.address() as AddressInfo).port}`,
    /** The next matching request reaches the server, and the connection is cut in place of its reply. */
    loseReplyTo(request: RegExp) {
      doomed = request;
    },
    async stop() {
      sockets.forEach((socket) => socket.destroy());
      await once(server.close(), "close");
    },
  });
}
