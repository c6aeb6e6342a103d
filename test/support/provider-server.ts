import { once } from "node:events";
import { createServer, type IncomingHttpHeaders } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";

export interface ProviderRequest {
  path: string;
  headers: IncomingHttpHeaders;
  body: any;
  /** Resolves once the response has ended, or the client has hung up. */
  closed: Promise<unknown>;
}

export interface ProviderResponse {
  status?: number;
  headers?: Record<string, string>;
  /** A string is sent as it is, and anything else as JSON. */
  body?: unknown;
  /** After the body: `drop` breaks the connection, and `stall` holds it open. */
  ending?: "drop" | "stall";
}

export type ProviderHandler = (request: ProviderRequest, index: number) => ProviderResponse | Promise<ProviderResponse>;

/** A loopback stand-in for a provider's HTTP API, for the real provider packages to talk to. */
export async function startProviderServer(handler: ProviderHandler) {
  const requests: ProviderRequest[] = [];
  const server = createServer(async (incoming, response) => {
    const closed = new Promise((resolve) => response.on("close", resolve));
    try {
      const request = {
        path: incoming.url!,
        headers: incoming.headers,
        body: JSON.parse((await text(incoming)) || "null"),
        closed,
      };
      const { status = 200, headers, body = "", ending } = await handler(request, requests.push(request) - 1);
      const payload = typeof body === "string" ? body : JSON.stringify(body);
      response.writeHead(status, { "content-type": "application/json", ...headers });
      if (!ending) response.end(payload);
      else response.write(payload, () => ending === "drop" && response.socket?.end());
    } catch (error) {
      response.writeHead(500).end(JSON.stringify({ error: { message: `The test's handler threw: ${String(error)}` } }));
    }
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    baseURL: `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`,
    requests,
    async stop() {
      const stopped = new Promise((resolve) => server.close(resolve));
      server.closeAllConnections();
      await stopped;
    },
  };
}

/** A chat completion in OpenAI's format. */
export function chatReply(
  message: object,
  finishReason: string | null = "stop",
  usage: object | null = { prompt_tokens: 11, completion_tokens: 7 },
): ProviderResponse {
  const choice = { index: 0, message: { role: "assistant", ...message }, finish_reason: finishReason };
  return { body: { id: "reply", created: 1, model: "test", choices: [choice], usage } };
}

/** Server-sent events, one for each item. */
export function eventStream(events: unknown[], ending?: ProviderResponse["ending"]): ProviderResponse {
  const body = events.map((event) => `data: ${typeof event === "string" ? event : JSON.stringify(event)}\n\n`).join("");
  return { headers: { "content-type": "text/event-stream" }, body, ending };
}
