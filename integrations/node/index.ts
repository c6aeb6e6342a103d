import type { IncomingMessage, ServerResponse } from "node:http";
import { getRequestListener } from "@hono/node-server";

/** Makes a listener for `node:http` or Express of a handler that takes a `Request`, such as `createHandler` returns. */
export function nodeListener(
  handler: (request: Request) => Response | Promise<Response>,
): (request: IncomingMessage, response: ServerResponse) => Promise<void> {
  // The adapter's requests are look-alikes. By default it replaces the process's `Request` and `Response` to hide that.
  return getRequestListener(
    ({ url, method, headers }, { incoming, outgoing }) => {
      // Asking a look-alike for its body or its signal begins to read the body. The rest of one that the handler
      // refuses could then not be skipped, and the client's next request on that connection would fail.
      const left = new AbortController();
      outgoing.once("close", () => outgoing.writableFinished || left.abort());
      const body = method === "GET" || method === "HEAD" ? undefined : ReadableStream.from(incoming);
      return handler(new Request(url, { method, headers, body, signal: left.signal, duplex: "half" }));
    },
    { overrideGlobalObjects: false },
  );
}
