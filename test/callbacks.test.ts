import { setImmediate as nextTurn } from "node:timers/promises";
import { createHarness, findPersonalData, memoryStore, redact, tool, workflow } from "pawl";
import { createHandler } from "pawl/http";
import { mcpTools } from "pawl/mcp";
import { manualClock, reply, scriptedModel } from "pawl/testing";
import { describe, expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { startStudio } from "../visualizer/server.ts";
import { connect, definition, said } from "./mcp/setup.ts";

// Every function that a user can give Pawl, as an async function that resolves and as one that rejects. Each value is
// one whose promise, taken for the value, would give another outcome. `price` and the meter are in test/credits.

/** Makes the function under test, from what it is to resolve to. */
type Giving = (value?: unknown) => any;
type Row = [
  name: string,
  use: (giving: Giving) => unknown,
  whenResolved: string | RegExp,
  whenRejected: string | RegExp,
];

const REFUSED = /^threw invalid_definition: .*must be synchronous/;
const NO_RETRIES = { repairs: 0, regenerations: 0, replays: 0, reprepares: 0, checkRetries: 0 };
const input = z.object({});
const calling = () => [reply.call("act", {}), "Done"];
const reading = (more: object = {}) => ({ act: tool({ input, risk: "read", run: () => "read", ...more }) });
const writing = (more: object = {}) => reading({ risk: "write", ...more });
const sdkTool = (more: object) => ({
  tools: { act: { inputSchema: input, execute: () => "read", ...more } },
  risks: { act: "read" },
});

function harnessWith(options: object, own: object = {}, script: any[] = ["Done"]) {
  const prompt = "stages" in options ? undefined : String;
  const flow = workflow({ id: "flow", input: z.string(), prompt, budget: NO_RETRIES, ...options } as any);
  const model = scriptedModel(script);
  const errors: string[] = [];
  const onError = ({ message }: Error) => void errors.push(message);
  const harness = createHarness({
    workflows: [flow],
    model,
    store: memoryStore(),
    clock: manualClock(),
    onError,
    ...own,
  });
  onTestFinished(() => harness.close());
  return Object.assign(harness, { model, errors });
}

/** How a run went, and after a bar all that it sent, logged and reported. */
async function run(...setting: Parameters<typeof harnessWith>): Promise<string> {
  const harness = harnessWith(...setting);
  const result: any = await harness.run("flow", "Go");
  const codes = [result.status, result.reason?.code ?? result.on, ...result.denials.map(({ code }: any) => code)];
  const seen = {
    sent: harness.model.calls.map(({ prompt }) => prompt),
    audited: (await harness.history(result.runId)).flatMap(({ call }) => call?.output ?? call?.args ?? []),
    requests: await harness.approvals.list(),
    partial: result.partial,
    errors: harness.errors,
  };
  return `${codes.filter(Boolean).join(" ")} | ${JSON.stringify(seen)}`;
}

const checking = (make: (check: any) => unknown, script?: any[]) =>
  run({ checks: (check: any) => [make(check)] }, {}, script);
const asked = { approver: () => "pending" };

async function migrating(migration: unknown): Promise<string> {
  const store = memoryStore();
  const checks = (check: any) => [check.review()];
  await harnessWith({ checks }, { store, ...asked }).run("flow", "Go");
  const { runs } = await harnessWith({ checks, version: 2, migrations: { 1: migration } }, { store }).doctor({
    models: false,
  });
  return runs.stuck[0]?.problem ?? `migrating ${runs.migrating}`;
}

async function serving(options: object): Promise<string> {
  const authenticate = () => ({ actor: "u1" });
  const handler = createHandler(harnessWith({}), { authenticate, onError: () => {}, ...options });
  const headers = { "content-type": "application/json" };
  const body = JSON.stringify({ input: "Go", wait: true });
  const response = await handler(
    new Request("http://localhost/workflows/flow/runs", { method: "POST", headers, body }),
  );
  return `${response.status} ${await response.text()}`;
}

async function failingOnServer(hadNoEffect: any): Promise<string> {
  const { client, server } = await connect("2.x", [definition("act")]);
  server.answer = () => said("Card declined", { isError: true });
  const tools = await mcpTools(client, { risks: { act: "write" }, hadNoEffect });
  return run({ tools }, { approver: () => "approve" }, calling());
}

async function failingAfterDecision(onError: (error: unknown) => unknown): Promise<string> {
  const harness = harnessWith({ checks: (check: any) => [check.review()] }, asked);
  await harness.run("flow", "Go");
  const [{ id, digest }] = (await harness.approvals.list()) as any;
  const told: unknown[] = [];
  const broken = { ...harness, wait: () => Promise.reject(new Error("The store is away.")) };
  const studio = await startStudio(broken as any, { onError: (error) => (told.push(error), onError(error)) });
  onTestFinished(() => studio.close());
  const { origin, hash } = new URL(studio.url);
  const response = await fetch(`${origin}/api/approvals/${id}`, {
    method: "POST",
    headers: { authorization: `Bearer ${hash.slice("#token=".length)}`, "content-type": "application/json" },
    body: JSON.stringify({ digest, decision: "approve", reviewer: { id: "r", roles: ["approver"] } }),
  });
  return `${response.status} ${told.length}`;
}

/** A worker takes no function of its own. It calls the harness's, here for a run that it can't read. */
async function working(onError: (error: unknown) => unknown): Promise<string> {
  const told: unknown[] = [];
  const store = {
    ...memoryStore(),
    due: async () => [{ runId: "run_1", cursor: "" }],
    load: () => Promise.reject(new Error("Away")),
  };
  await harnessWith({}, { store, onError: (error: unknown) => (told.push(error), onError(error)) }).work({
    once: true,
  });
  return `told ${told.length > 0}`;
}

const routes = { a: { instructions: "Route A" }, b: { instructions: "Route B" } };
const meter = { reserve: async () => true, settle: async () => {}, release: async () => {}, price: () => 1 };
const fallback = { label: "stock", lost: [], notice: "Sorry" };
const broken = () => {
  throw new Error("Broken");
};
/** Not declared `async`, so nothing shows that it is until it is called. */
const hidden =
  (work: any) =>
  (...args: unknown[]) =>
    work(...args);

// biome-ignore format: a table.
const ROWS: Row[] = [
  // Workflows
  ["prompt", (f) => run({ prompt: f("Say it") }), /^accepted .*Say it/, /^failed user_code_fault/],
  ["a route's prompt", (f) => run({ routes: { a: { prompt: f("Say it") } } }), /^accepted .*Say it/, /^failed user_code_fault/],
  ["a route's when", (f) => run({ routes: { ...routes, a: { when: f(false) } } }), /^accepted .*Route B/, /^failed user_code_fault/],
  ["a router's show", (f) => run({ routes, router: { show: f("Shown") } }, {}, [reply.json({ route: "b" }), "Done"]), /^accepted .*Shown/, /^failed/],
  ["admission", (f) => run({ admission: { no: f(false) } }), /^rejected no /, /^threw admission_unavailable/],
  ["an owned guard", (f) => run({ admission: { no: { test: f(false), owner: "ops" } } }), /^rejected no /, /^threw admission_unavailable/],
  ["requires", (f) => run({ requires: { what: f("Which?") } }), /^waiting clarification/, /^failed user_code_fault/],
  ["inputGuards", (f) => run({ inputGuards: { no: f(false) } }), /^rejected no .*"sent":\[\]/, /^(rejected|failed) .*"sent":\[\]/],
  ["context", (f) => run({ context: f({ id: "v1", data: "Facts" }), prompt: (_: string, { context }: any) => context }), /^accepted .*Facts/, /^failed context_unavailable/],
  ["a migration", (f) => migrating(f("Go")), "migrating 1", "migration_fails"],
  ["a fallback's run", (f) => run({ fallback: { ...fallback, run: f("Stock") } }, {}, [""]), /^degraded .*"partial":"Stock"/, /^failed/],
  ["stages", (f) => run({ stages: f() }), REFUSED, REFUSED],
  ["a calls stage's list", (f) => run({ tools: reading(), stages: (stages: any) => stages.calls("all", f([{ tool: "act", args: {} }])) }), /^accepted .*"read"/, /^failed user_code_fault/],
  ["dynamicTools", (f) => run({ dynamicTools: f(reading()) }, {}, calling()), /^accepted \| .*"read"/, /^failed config_unavailable/],
  // Schemas
  ["a refinement", (f) => run({ input: z.string().refine(f(false)) }), /^rejected invalid_input/, /^threw admission_unavailable/],
  ["two refinements", (f) => run({ input: z.string().refine(f(true)).refine(f(false)) }), /^rejected invalid_input/, /^threw admission_unavailable/],
  ["a refinement before one that throws", (f) => run({ input: z.string().refine(f(true)).refine(broken) }), /^threw admission_unavailable/, /^threw admission_unavailable/],
  ["a refinement in a union", (f) => run({ input: z.union([z.string().refine(f(false)), z.string()]) }), /^accepted/, /^accepted/],
  ["a field's refinement before one that throws", (f) => run({ output: z.object({ a: z.int().refine(f(true)), b: z.int().refine(broken) }) }, {}, [reply.json({ a: 1, b: 1 })]), /^failed schema_mismatch/, /^failed schema_mismatch/],
  ["a transform", (f) => run({ input: z.string().transform(f("Changed")) }), /^accepted .*Changed/, /^threw admission_unavailable/],
  ["a Standard Schema", (f) => run({ input: { "~standard": { validate: f({ issues: [{ message: "No" }] }) } } }), /^rejected invalid_input/, /^threw admission_unavailable/],
  // Checks
  ["checks", (f) => run({ checks: f([]) }), REFUSED, REFUSED],
  ["a fallback's checks", (f) => run({ fallback: { ...fallback, run: String, checks: f([]) } }), REFUSED, REFUSED],
  ...["referential", "constraint", "completion", "policy"].map((kind): Row =>
    [`check.${kind}`, (f) => checking((check) => check[kind]("no", f(false))), /^(failed|rejected) no /, /^(failed|rejected)/]),
  ["citations' from", (f) => checking((check) => check.citations({ from: f(["a"]), sources: () => ({ a: "" }) })), /^accepted/, /^(failed|rejected)/],
  ["citations' sources", (f) => checking((check) => check.citations({ from: () => ["a"], sources: f({ a: "" }) })), /^accepted/, /^(failed|rejected)/],
  ["a judge's show", (f) => checking((check) => check.judge("fair", { criteria: "Fair", show: f("Shown") }), ["Done", reply.json({ reason: "", pass: true })]), /^accepted .*Shown/, /^failed/],
  ["a candidate's evidence", (f) => run({ checks: (check: any) => [check.review()], approval: { evidence: f("Proof") } }, asked), /^waiting .*"evidence":"Proof"/, /^failed .*"requests":\[\]/],
  // Tools
  ["a read's run", (f) => run({ tools: reading({ run: f("Found") }) }, {}, calling()), /^accepted .*Found/, /^accepted .*It is down/],
  ["a write's run", (f) => run({ tools: writing({ run: f("Paid") }) }, { approver: () => "approve" }, calling()), /^accepted .*Paid/, /^waiting reconciliation/],
  ["toModelOutput", (f) => run({ tools: reading({ toModelOutput: f({ type: "text", value: "Shown" }) }) }, {}, calling()), /^accepted .*Shown/, /^accepted .*could not be shown/],
  ["a call's evidence", (f) => run({ tools: writing({ approval: { evidence: f("Proof") } }) }, asked, calling()), /^waiting .*"evidence":"Proof"/, /^failed .*"requests":\[\]/],
  ["an SDK tool's execute", (f) => run(sdkTool({ execute: f("Found") }), {}, calling()), /^accepted .*Found/, /^accepted .*It is down/],
  ...["onInputStart", "onInputDelta", "onInputAvailable"].map((hook): Row =>
    [`an SDK tool's ${hook}`, (f) => run(sdkTool({ [hook]: f() }), {}, calling()), /^accepted .*"read"/, /^accepted .*It is down/]),
  ["an SDK tool's needsApproval", (f) => run(sdkTool({ needsApproval: f(false) }), asked, calling()), /^waiting approval/, /^waiting approval/],
  ["an SDK tool's description", (f) => run(sdkTool({ description: f("Reads") })), REFUSED, REFUSED],
  ["a description that hides its promise", (f) => run(sdkTool({ description: hidden(f("Reads")) })), /^failed .*"sent":\[\]/, /^failed .*"sent":\[\]/],
  // Guardrails and personal data
  ["a workflow's guardrail", (f) => run({ tools: reading(), guardrails: { before: { no: f(false) } } }, {}, calling()), /^accepted guardrail_blocked/, /^accepted guardrail_blocked/],
  ["a harness's guardrail", (f) => run({ tools: reading() }, { guardrails: { before: { no: f(false) } } }, calling()), /^accepted guardrail_blocked/, /^accepted guardrail_blocked/],
  ["a workflow's redactor", (f) => run({ tools: reading(), guardrails: { after: { hide: f({ output: "Hidden" }) } } }, {}, calling()), /^accepted .*"audited":\[("Hidden",?)+\]/, /^accepted .*"audited":\[("\[withheld\]",?)+\]/],
  ["a harness's redactor", (f) => run({ tools: reading() }, { guardrails: { after: { hide: f({ output: "Hidden" }) } } }, calling()), /^accepted .*"audited":\[("Hidden",?)+\]/, /^accepted .*"audited":\[("\[withheld\]",?)+\]/],
  ["a detector", (f) => run({}, { detectors: [{ kind: "id", find: f([]) }] }), REFUSED, REFUSED],
  ["a detector that hides its promise", (f) => run({ tools: reading({ thirdParty: true, input: z.object({ a: z.string() }) }) }, { detectors: [{ kind: "id", find: hidden(f([])) }] }, [reply.call("act", { a: "a" }), "Done"]), /^accepted guardrail_blocked/, /^accepted guardrail_blocked/],
  ["a detector for redact", (f) => redact("text", [{ kind: "id", find: f([]) }]), REFUSED, REFUSED],
  ["a detector for findPersonalData", (f) => findPersonalData("text", [{ kind: "id", find: f([]) }]), REFUSED, REFUSED],
  // The harness and its workers
  ["approver", (f) => run({ tools: writing() }, { approver: f("deny") }, calling()), /^accepted approval_refused/, /^accepted approver_error/],
  ["resolve", (f) => run({}, { resolve: f({ instructions: "In German" }) }), /^accepted .*In German/, /^failed config_unavailable/],
  ["price", (f) => run({}, { price: f(1) }), REFUSED, REFUSED],
  ["a meter's reserve", (f) => run({}, { meter: { ...meter, reserve: f(false) } }), /^failed credit_refused/, /^failed meter_unavailable/],
  ["a meter's balance", (f) => run({}, { meter: { ...meter, balance: f({ available: 1, held: 0 }) } }), /^accepted/, /^accepted/],
  ["a meter's settle", (f) => run({}, { meter: { ...meter, settle: f() } }), /^accepted .*"errors":\[\]/, /^accepted .*"errors":\["It is down/],
  ["onEvent", (f) => run({}, { onEvent: f() }), /^accepted .*"errors":\[\]/, /^accepted .*"errors":\["It is down/],
  ["onError", (f) => run({}, { onEvent: broken, onError: f() }), /^accepted/, /^accepted/],
  ["onError, from a worker", (f) => working(f()), "told true", "told true"],
  ["a clock's now", (f) => run({}, { clock: { ...manualClock(), now: f(0) } }), REFUSED, REFUSED],
  ["a clock's after", (f) => run({}, { clock: { ...manualClock(), after: f(() => {}) } }), REFUSED, REFUSED],
  ["a scripted model's step", (f) => run({}, { model: scriptedModel(f("Done")) }), /^accepted/, /^failed/],
  // The front doors
  ["authenticate", (f) => serving({ authenticate: f(undefined) }), /^401/, /^500/],
  ["detail", (f) => serving({ detail: f("everything") }), /^200 .*"messages"/, /^500/],
  ["the handler's onError", (f) => serving({ authenticate: broken, onError: f() }), /^500/, /^500/],
  ["hadNoEffect", (f) => failingOnServer(f(true)), /^accepted .*Card declined/, /^waiting reconciliation/],
  ["the studio's onError", (f) => failingAfterDecision(f()), "200 1", "200 1"],
];

async function outcomeOf(use: Row[1], giving: Giving): Promise<string> {
  const unhandled: unknown[] = [];
  const note = (error: unknown) => unhandled.push(error);
  process.on("unhandledRejection", note);
  onTestFinished(() => void process.off("unhandledRejection", note));
  const outcome = await (async () => use(giving))().then(String, ({ code, message }) => `threw ${code}: ${message}`);
  // Node reports a rejection that nobody awaits once the current turn is over.
  await nextTurn();
  expect(unhandled).toEqual([]);
  return outcome;
}

describe.each(ROWS)("%s", (_, use, whenResolved, whenRejected) => {
  test("resolves", async () => {
    expect(await outcomeOf(use, (value) => async () => value)).toMatch(whenResolved);
  });

  test("rejects", async () => {
    expect(await outcomeOf(use, () => async () => Promise.reject(new Error("It is down.")))).toMatch(whenRejected);
  });
});
