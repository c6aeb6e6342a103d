import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { createHarness, memoryStore, workflow } from "pawl";
import { createHandler } from "pawl/http";
import { nodeListener } from "pawl/http/node";
import { scriptedModel } from "pawl/testing";
import { expect, onTestFinished, test } from "vitest";
import { z } from "zod";

async function listen(handler: Parameters<typeof nodeListener>[0]): Promise<string> {
  const server = createServer(nodeListener(handler)).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

test("node:http serves a harness, and gets its refusal of a large body to the client", async () => {
  const greet = workflow({ id: "greet", input: z.string(), prompt: (name) => name });
  const harness = createHarness({ workflows: [greet], model: scriptedModel(["Hello."]), store: memoryStore() });
  onTestFinished(() => harness.close());
  const url = await listen(createHandler(harness, { authenticate: () => ({ actor: "mia" }) }));
  const start = (input: string) =>
    fetch(`${url}/workflows/greet/runs`, {
      method: "POST",
      headers: { "content-type": "application/json" },
      body: JSON.stringify({ input, wait: true }),
    });

  expect((await start("x".repeat(3e6))).status).toBe(413);
  expect(await (await start("Mia")).json()).toMatchObject({ status: "accepted", value: "Hello." });
  expect((await (await fetch(`${url}/runs`)).json()).runs).toHaveLength(1);
});

test("a handler can copy its request, and the process keeps Node's own Request and Response", async () => {
  const own = [Request, Response];
  const url = await listen(async (request) => new Response(await new Request(request).text()));
  expect(await (await fetch(url, { method: "POST", body: "echo" })).text()).toBe("echo");
  expect([Request, Response]).toEqual(own);
});

test("a client that goes away aborts the request and cancels the stream", async () => {
  const stream = new EventTarget();
  let ended: Promise<unknown> | undefined;
  const url = await listen(({ signal }) => {
    ended = Promise.all([once(signal, "abort"), once(stream, "cancel")]);
    return new Response(
      new ReadableStream({
        start: (chunks) => chunks.enqueue(Buffer.from("first")),
        cancel: () => void stream.dispatchEvent(new Event("cancel")),
      }),
    );
  });
  const reader = (await fetch(url)).body!.getReader();
  expect(Buffer.from((await reader.read()).value!).toString()).toBe("first");
  await reader.cancel();
  expect(await ended).toHaveLength(2);
});
