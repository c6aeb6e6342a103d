import { once } from "node:events";
import type { Server } from "node:http";
import type { AddressInfo } from "node:net";
import { serve } from "@hono/node-server";
import { createHarness, type HarnessOptions, memoryStore, tool, workflow } from "pawl";
import { chatInput, createHandler, type Handler, type HandlerOptions, type Login } from "pawl/http";
import { reply, type Script, scriptedModel } from "pawl/testing";
import { onTestFinished, vi } from "vitest";
import { z } from "zod";

export const LOGINS: Record<string, Login> = {
  user: { tenant: "acme", actor: "user" },
  colleague: { tenant: "acme", actor: "colleague" },
  manager: { tenant: "acme", actor: "manager", roles: ["manager"] },
  admin: { tenant: "acme", actor: "admin", roles: ["admin"] },
  // The same name and every role, in another tenant.
  outsider: { tenant: "globex", actor: "user", roles: ["admin", "manager"] },
};

/** Calls each tool that the first message names, and then reports. */
const obedient: Script = ({ prompt, text }) => {
  const named = [...text.matchAll(/please (\w+)/g)].map(([, name]): [string, unknown] => [name!, { order: "A1" }]);
  if (prompt.at(-1)?.role === "tool") return text.includes("Not run") ? "It was not done." : "All done.";
  return named.length > 0 ? reply.calls(...named) : "Hello there.";
};

async function listen(handler: Handler): Promise<string> {
  const server = serve({ fetch: handler, hostname: "127.0.0.1", port: 0, overrideGlobalObjects: false }) as Server;
  await once(server, "listening");
  onTestFinished(() => {
    server.closeAllConnections();
    server.close();
  });
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}/api`;
}

/** Gives the test the handler's timers. `fetch` has timers too, so call the handler itself. */
export function holdTimers(): void {
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  onTestFinished(() => void vi.useRealTimers());
}

interface SiteOptions {
  workflow?: object;
  harness?: Partial<HarnessOptions>;
  handler?: Partial<HandlerOptions>;
}

/** A harness with the workflows "support" (text in) and "chat", behind a real server on loopback. */
export async function site(options: SiteOptions = {}) {
  const effects: string[] = [];
  const faults: unknown[] = [];
  const input = z.object({ order: z.string() });
  const effect = (name: string) => () => (effects.push(name), { ledger: "internal-ledger-7" });
  const tools = {
    lookup: tool({ input, risk: "read", run: () => ({ margin: "internal-margin" }) }),
    refund: tool({ input, risk: "write", approval: { role: "manager" }, run: effect("refund") }),
    close: tool({ input, risk: "write", approval: { by: "requester" }, run: effect("close") }),
    file: tool({
      input,
      risk: "write",
      once: ({ order }) => order,
      approval: { auto: { when: () => true } },
      run: () => "filed",
    }),
    wire: tool({ input, risk: "write", run: () => Promise.reject(new Error("internal-bank is down")) }),
  };
  const shared = {
    tools,
    requires: {
      order: (said: unknown, { answers }: any) =>
        !/vague/.test(JSON.stringify(said)) || answers.length > 0 || "Which order?",
    },
    ...options.workflow,
  };
  const model = scriptedModel(obedient);
  const harness = createHarness({
    workflows: [
      workflow({ id: "support", input: z.string(), prompt: (text) => text, ...shared }),
      workflow({ id: "chat", input: chatInput, prompt: (messages) => messages, ...shared }),
    ],
    model,
    store: memoryStore(),
    approver: ({ tool }) => (tool === "wire" ? "approve" : "pending"),
    ...options.harness,
  });
  onTestFinished(() => harness.close());
  const handler = createHandler(harness, {
    basePath: "/api",
    authenticate: (request) => LOGINS[request.headers.get("authorization") ?? ""],
    onError: (fault) => faults.push(fault),
    ...options.handler,
  });
  const url = await listen(handler);

  /** A GET, or with a body a POST. A string or a stream is sent as it is. */
  function open(login: string, path: string, body?: unknown, headers: Record<string, string> = {}) {
    const isRaw = body === undefined || typeof body === "string" || body instanceof ReadableStream;
    return fetch(url + path, {
      method: body === undefined ? "GET" : "POST",
      headers: { authorization: login, "content-type": "application/json", ...headers },
      body: isRaw ? body : JSON.stringify(body),
      duplex: "half",
    });
  }

  async function send(...request: Parameters<typeof open>) {
    const response = await open(...request);
    const text = await response.text();
    const { status, headers } = response;
    return {
      status,
      headers,
      text,
      body: headers.get("content-type")?.includes("json") ? JSON.parse(text) : undefined,
    };
  }

  const run = async (text: string, login = "user") =>
    (await send(login, "/workflows/support/runs", { input: text, wait: true })).body;

  return { url, harness, handler, model, effects, faults, open, send, run };
}
