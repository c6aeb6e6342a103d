// Loaded into every process of a sample. It ends one that is about to connect to anything but a server of the test or
// of its own page. The folder OPEN_PORTS has a file for each of their ports.

import { existsSync, writeFileSync, writeSync } from "node:fs";
import { Server, Socket } from "node:net";

const { OPEN_PORTS, TMPDIR } = process.env;
const { connect } = Socket.prototype;
const { listen } = Server.prototype;

Server.prototype.listen = function (this: Server, ...args: any[]) {
  this.prependOnceListener("listening", () => {
    const address = this.address();
    if (address && typeof address === "object") writeFileSync(`${OPEN_PORTS}/${address.port}`, "");
  });
  return listen.apply(this, args as any);
};

Socket.prototype.connect = function (this: Socket, ...args: any[]) {
  const [first, second] = args.flat();
  const given = Number.isNaN(Number(first))
    ? { path: first }
    : { port: first, host: typeof second === "string" && second };
  const { path, port, host } = typeof first === "object" ? first : given;
  const isLoopback = !host || ["127.0.0.1", "localhost", "::1"].includes(host);
  // tsx talks to itself through a socket file.
  if (path ? path.startsWith(`${TMPDIR}/`) : isLoopback && existsSync(`${OPEN_PORTS}/${port}`))
    return connect.apply(this, args as any);
  writeSync(2, `A sample may not connect to ${path || `${host || "localhost"}:${port}`}.\n`);
  // A client would catch an error, and try again.
  process.exit(1);
};
