// Users' programs, for a project that has installed the package. Every model but the first is scripted.

export const WITH_PROVIDER = `
import { openai } from "@ai-sdk/openai";
import { createHarness, workflow } from "pawl";
import { sqliteStore } from "pawl/sqlite";
import { z } from "zod";

const output = z.object({ team: z.enum(["billing", "bugs"]) });
const triage = workflow({ id: "triage", input: z.string(), output, prompt: (ticket) => "Whose is this? " + ticket });
const harness = createHarness({ workflows: [triage], model: openai("gpt-5"), store: sqliteStore("triage.db") });
const result = await harness.run(triage, "I was charged twice");
if (result.status === "accepted") console.log(result.value.team);
await harness.close();
`;

export const OWN_MACHINE = `
import { createHarness, memoryStore, workflow } from "pawl";
import { reply, scriptedModel } from "pawl/testing";
import { runLogic } from "pawl/xstate";
import { createActor, setup } from "xstate";
import { z } from "zod";

const count = workflow({ id: "count", input: z.string(), output: z.object({ words: z.int() }), prompt: (text) => text });
const model = scriptedModel([reply.json({ words: "two" }), reply.json({ words: 2 })]);
const harness = createHarness({ workflows: [count], model, store: memoryStore() });
const machine = setup({ actors: { count: runLogic(harness, count) } }).createMachine({
  invoke: {
    src: "count",
    input: { input: "two words" },
    onDone: {
      actions: ({ event: { output } }) => {
        if (output.status !== "accepted") return;
        const words: number = output.value.words;
        // @ts-expect-error The schema has no such field.
        output.value.letters;
        console.log(words);
        void harness.close();
      },
    },
  },
});
createActor(machine).start();
`;

/** Prints the status and the cost of a run whose tool has a JSON Schema and whose model has list prices. */
export const ON_REDIS = `
import { Redis } from "ioredis";
import { createHarness, tool, workflow } from "pawl";
import { listPrices } from "pawl/prices";
import { redisStore } from "pawl/redis";
import { reply, scriptedModel } from "pawl/testing";
import { z } from "zod";

const input = { type: "object", properties: { id: { type: "string" } }, required: ["id"] };
const tools = { look: tool({ input, risk: "read", run: () => "found" }) };
const desk = workflow({ id: "desk", input: z.string(), prompt: (text) => text, tools });
const model = scriptedModel([reply.call("look", { id: "A" }), "Done."]);
const price = listPrices({ overrides: { "scripted/*": "anthropic/claude-sonnet-4-5" } });
const client = new Redis(process.env.REDIS_URL);
const harness = createHarness({ workflows: [desk], model, store: redisStore(client), price });
const { status, usage } = await harness.run(desk, "Look up A");
console.log(status, usage.toolCalls, usage.cost > 0);
await harness.close();
client.disconnect();
`;

/** Opens the store's file with the store's own driver. */
export const ON_SQLITE = `
import { createHarness, workflow } from "pawl";
import { sqliteStore } from "pawl/sqlite";
import { DatabaseSync } from "pawl/sqlite/driver";
import { scriptedModel } from "pawl/testing";
import { z } from "zod";

const greet = workflow({ id: "greet", input: z.string(), prompt: (name) => name });
const harness = createHarness({ workflows: [greet], model: scriptedModel(["Hello."]), store: sqliteStore("own.db") });
await harness.run(greet, "Mia", { key: "once" });
const row = new DatabaseSync("own.db").prepare("SELECT count(*) AS runs, sqlite_version() AS version FROM pawl_runs").get();
console.log(JSON.stringify(row));
await harness.close();
`;

/**
 * Uses each part that the core loads on first need. The file's host is looked up by a stand-in, which answers with this
 * program's own server. The download has to refuse that address.
 */
export const CORE_FUNCTION = `
import dns from "node:dns";
import { createServer } from "node:http";
import { createHarness, memoryStore, redact, tool, workflow } from "pawl";
import { reply, scriptedModel } from "pawl/testing";
import { z } from "zod";

const seen = { lookedUp: [], requests: 0 };
const server = createServer((_request, response) => response.end(String(++seen.requests)));
server.listen(0, "127.0.0.1", async () => {
  dns.lookup = (host, _options, answer) => (seen.lookedUp.push(host), answer(null, [{ address: "127.0.0.1", family: 4 }]));
  const url = "http://files.test:" + server.address().port + "/a.png";
  const toModelOutput = () => ({ type: "content", value: [{ type: "image-url", url }] });
  const tools = {
    show: tool({ input: { type: "object", properties: {} }, risk: "read", run: () => "", toModelOutput }),
    sdk: { inputSchema: z.object({}), execute: () => "ran" },
  };
  const desk = workflow({ id: "desk", input: z.string(), prompt: (text) => text, tools, risks: { sdk: "read" } });
  const model = scriptedModel([reply.calls(["show", {}], ["sdk", {}]), "Done."]);
  const harness = createHarness({ workflows: [desk], model: Object.assign(model, { supportedUrls: {} }), store: memoryStore() });
  const { status, usage } = await harness.run(desk, "Go");
  console.log(JSON.stringify({ status, toolCalls: usage.toolCalls, text: redact("+44 20 7946 0958"), ...seen }));
  await harness.close();
  server.close();
});
`;

export const POSTGRES_FUNCTION = `
import { createHarness, workflow } from "pawl";
import { createHandler } from "pawl/http";
import { postgresStore } from "pawl/postgres";
import { scriptedModel } from "pawl/testing";
import { z } from "zod";

const greet = workflow({ id: "greet", input: z.string(), prompt: (name) => name });
const store = postgresStore(process.env.DATABASE_URL);
const harness = createHarness({ workflows: [greet], model: scriptedModel(["Hello."]), store });
const handler = createHandler(harness, { authenticate: () => ({ actor: "mia" }) });
const body = JSON.stringify({ input: "Mia", wait: true });
const headers = { "content-type": "application/json" };
handler(new Request("http://app.test/workflows/greet/runs", { method: "POST", headers, body }))
  .then((response) => response.json())
  .then(({ value }) => console.log(value))
  .finally(() => harness.close());
`;
