// Compiled by types.test.ts, and never run.

import { openai } from "@ai-sdk/openai";
import { dynamicTool, jsonSchema, tool as sdkTool, type ToolSet } from "ai";
import {
  type ApprovalRequest,
  type Approver,
  type CallOf,
  type CallsOf,
  type Check,
  type CheckBuilder,
  type Client,
  createHarness,
  type Harness,
  type HarnessOptions,
  memoryStore,
  type PlannedCall,
  type Receipt,
  type Result,
  type Scope,
  type Stages,
  type Tool,
  type ToolRun,
  tool,
  type Workflow,
  workflow,
} from "pawl";
import { mcpTools } from "pawl/mcp";
import { runLogic } from "pawl/xstate";
import { expectTypeOf } from "vitest";
import { z } from "zod";

declare const text: string;
declare const vague: unknown;
const label = { label: "rough", lost: ["date"], notice: "The date is missing." };
const host = { model: openai("gpt-5"), store: memoryStore() };

const refund = tool({
  input: z.object({ orderId: z.string(), cents: z.int().default(1), via: z.enum(["card", "bank"]).optional() }),
  risk: "write",
  run: async ({ orderId }) => ({ refunded: orderId }),
});
type Refund = { orderId: string; cents: number; via?: "card" | "bank" | undefined };
const weather = sdkTool({
  inputSchema: z.object({ city: z.string(), days: z.int().default(1) }),
  execute: async ({ city }) => ({ sky: city }),
});
const progress = sdkTool({
  inputSchema: jsonSchema<{ job: number }>({ type: "object" }),
  async *execute({ job }) {
    yield { done: job };
  },
});
const untyped = tool({ input: { type: "object" }, risk: "read", run: () => JSON.parse(text) });
const late = dynamicTool({ inputSchema: jsonSchema({ type: "object" }), execute: async () => 1 });
const tools = { refund, weather, progress, untyped, late };
const base = {
  id: "desk",
  input: z.string(),
  tools,
  risks: { weather: "read", progress: "read", late: "read" },
} as const;

// A calls stage names the workflow's tools, with what their schemas take.
workflow({
  ...base,
  stages: (stages) =>
    stages
      .calls("right", () => [
        { tool: "refund", args: { orderId: "A", via: "card" } },
        { tool: "weather", args: { city: "Oslo" } },
        { tool: "untyped", args: { any: "thing" } },
      ])
      .calls("mapped", async (done) => done.map(() => ({ tool: "refund", args: { orderId: text } })))
      .calls("maybe", () => (text ? [{ tool: "progress", args: { job: 1 } }] : []))
      .calls("none", () => [])
      // @ts-expect-error There is no such tool.
      .calls("name", () => [{ tool: "refnud", args: { orderId: "A" } }])
      // @ts-expect-error The same in a map.
      .calls("mapped-name", () => [text].map((orderId) => ({ tool: "refnud", args: { orderId } })))
      .calls("async-name", async () => [
        { tool: "untyped", args: {} },
        // @ts-expect-error The same in an async function, beside a call that is right.
        { tool: "refnud", args: {} },
      ])
      // @ts-expect-error An id is text.
      .calls("type", () => [{ tool: "refund", args: { orderId: 17 } }])
      // @ts-expect-error The id is missing.
      .calls("missing", () => [{ tool: "refund", args: { cents: 5 } }])
      // @ts-expect-error That is not one of the ways.
      .calls("enum", () => [text].map((orderId) => ({ tool: "refund", args: { orderId, via: "cash" } })))
      // @ts-expect-error These are another tool's arguments.
      .calls("swapped", () => [{ tool: "refund", args: { city: "Oslo" } }])
      // @ts-expect-error An SDK tool's are checked too.
      .calls("sdk-type", () => [{ tool: "weather", args: { city: 1 } }])
      // @ts-expect-error And their spelling.
      .calls("sdk-spelling", () => [{ tool: "weather", args: { cty: "Oslo", days: 2 } }]),
});

// What the compiler can't know is left to the pipeline.
const listed = [{ tool: "refund", args: { orderId: "A" } }];
const anyStep = z.object({ tool: z.string(), args: z.unknown() });
const namedStep = z.object({ tool: z.enum(["refund", "weather"]), args: z.record(z.string(), z.unknown()) });
const refunds = (ids: string[]): PlannedCall<typeof tools>[] =>
  ids.map((orderId) => ({ tool: "refund", args: { orderId } }));
workflow({
  ...base,
  stages: (stages) =>
    stages
      .model("plan", { prompt: String, output: z.object({ steps: z.array(anyStep) }), tools: [text] })
      .calls("planned", ({ steps }) => steps)
      .model("again", { prompt: String, output: z.array(namedStep), toolChoice: { tool: text } })
      .calls("named", (steps) => steps)
      .calls("variable", () => listed)
      .calls("helper", () => refunds(["A"]))
      .calls("parsed", () => JSON.parse(text))
      .calls("vague", () => [{ tool: "refund", args: vague }])
      .calls("widened", () => [{ tool: "refund", args: { orderId: "A", via: text } }]),
});

// So do `tools` lists and `toolChoice`.
workflow({
  ...base,
  stages: (stages) =>
    stages
      .model("right", { prompt: String, tools: ["refund", "weather"], toolChoice: { tool: "refund" } })
      // @ts-expect-error There is no such tool.
      .model("list", { prompt: String, tools: ["refund", "wether"] })
      // @ts-expect-error There is no such tool.
      .model("choice", { prompt: String, toolChoice: { tool: "wether" } }),
});
workflow({ ...base, prompt: String, toolChoice: { tool: "weather" } });
workflow({ ...base, prompt: String, toolChoice: "required" });
// @ts-expect-error There is no such tool.
workflow({ ...base, prompt: String, toolChoice: { tool: "wether" } });

// Receipts narrow by `tool`, wherever they are read.
const desk = workflow({
  id: "desk",
  input: z.string(),
  prompt: (input, { receipts }) => input + receipts.length,
  checks: (check) => [
    check.constraint("paid", (_, { receipts }) => receipts.some((r) => r.tool === "refund" && r.args.cents > 0)),
    // @ts-expect-error There is no such tool.
    check.constraint("typo", (_, { receipts }) => receipts.some((r) => r.tool === "refnud")),
  ],
  fallback: { ...label, run: ({ receipts }) => receipts.map((r) => r.tool === "refund" && r.output.refunded).join() },
  tools,
});
const chat = workflow({ id: "chat", input: z.string(), prompt: String });
const mail = workflow({
  id: "mail",
  input: z.number(),
  prompt: String,
  tools: { send: tool({ input: z.object({ to: z.string() }), risk: "external", run: ({ to }) => to.length }) },
});
const harness = createHarness({
  ...host,
  approver: (request) => {
    if (request.tool === "send") expectTypeOf(request.args).toEqualTypeOf<{ to: string }>();
    if (request.kind !== "call") expectTypeOf(request.args).toBeUndefined();
    return request.tool === "refund" && request.args.cents < 500 ? "approve" : "pending";
  },
  workflows: [desk, chat, mail],
});
const result = await harness.run(desk, "");
for (const receipt of [...result.receipts, ...(await harness.as({}).wait(result.runId)).receipts]) {
  if (receipt.tool === "refund") expectTypeOf(receipt.args).toEqualTypeOf<Refund>();
  if (receipt.tool === "refund") expectTypeOf(receipt.output).toEqualTypeOf<{ refunded: string }>();
  if (receipt.tool === "weather") expectTypeOf(receipt.args).toEqualTypeOf<{ city: string; days: number }>();
  if (receipt.tool === "weather") expectTypeOf(receipt.output).toEqualTypeOf<{ sky: string }>();
  if (receipt.tool === "progress") expectTypeOf([receipt.args.job, receipt.output.done]).toEqualTypeOf<number[]>();
  if (receipt.tool === "untyped") expectTypeOf(receipt.output).toBeUnknown();
  if (receipt.tool === "late") expectTypeOf(receipt.args).toBeUnknown();
}
for (const { tool: name, args } of await harness.approvals.list()) {
  if (name === "weather") expectTypeOf(args.city).toBeString();
  // @ts-expect-error There is no such tool.
  if (name === "wether") console.log(args);
}
workflow({
  ...base,
  stages: (stages) =>
    stages
      .calls("act", () => refunds(["A"]))
      .model("tell", {
        prompt: (_, { previous }) => previous.map((c) => c.tool === "refund" && c.output.refunded).join(),
      }),
});

// The narrow types fit where the plain ones are asked for.
expectTypeOf(refund).toExtend<Tool<Refund>>();
expectTypeOf(refund).toExtend<Tool>();
expectTypeOf(desk).toExtend<Workflow<string, string, string>>();
expectTypeOf(result).toExtend<Result<string, string>>();
expectTypeOf(harness).toExtend<Harness>();
expectTypeOf(harness.as({})).toExtend<Client>();
expectTypeOf(await harness.approvals.list()).toExtend<ApprovalRequest[]>();
expectTypeOf<CallsOf<typeof desk>>().toEqualTypeOf<CallOf<typeof tools>>();
runLogic(harness, desk);
declare const anyApprover: Approver;
declare const anyOptions: HarnessOptions;
createHarness({ ...host, workflows: [desk], approver: anyApprover });
createHarness({ ...anyOptions, workflows: [desk] });
expectTypeOf(createHarness(anyOptions)).toEqualTypeOf<Harness>();
expectTypeOf(createHarness({ ...host, workflows: [] })).toEqualTypeOf<Harness>();
export interface Filed extends Receipt {
  folder: string;
}
export interface Assigned extends ApprovalRequest {
  assignee: string;
}

// Helpers can be written with the exported types.
const polite = (check: CheckBuilder<string>): Check =>
  check.constraint("polite", (answer) => answer.includes("please"));
const wrote = (_: string, { receipts }: Scope<string>) => receipts.length > 0;
const keyOf = ({ idempotencyKey }: ToolRun) => idempotencyKey;
const summarise = <P>(stages: Stages<string, undefined, P, typeof tools>) => stages.model("sum", { prompt: String });
workflow({ ...base, prompt: String, checks: (check) => [polite(check), check.completion("wrote", wrote)] });
workflow({ ...base, stages: (stages) => summarise(stages.calls("act", () => [])) });
tool<Refund>({ input: { type: "object" }, risk: "write", run: (args, run) => args.orderId + keyOf(run) });
export function retrying<In, T, D>(flow: Workflow<In, T, D>, input: In): Promise<Result<T, D>> {
  return harness.run(flow, input);
}
export function extracting<S extends z.ZodType>(output: S, empty: z.input<S>, extra: Record<string, Tool>) {
  const fallback = { ...label, run: () => empty };
  return workflow({ id: "extract", input: z.string(), output, prompt: String, tools: extra, fallback });
}

// Where some tools are known only at run time, any name may occur. Declared tools' arguments are still checked.
const open = workflow({
  ...base,
  stages: (stages) =>
    stages
      .model("ask", { prompt: String, tools: ["refund", "bookDesk"], toolChoice: { tool: "bookDesk" } })
      .calls("act", () => [
        { tool: "bookDesk", args: {} },
        { tool: "refund", args: { orderId: "A" } },
      ])
      // @ts-expect-error An id is text.
      .calls("type", () => [{ tool: "refund", args: { orderId: 17 } }]),
  dynamicTools: ({ tenant }) => ({ bookDesk: { input: { type: "object" }, run: () => tenant } }),
});
expectTypeOf((await harness.run(open, "")).receipts).toEqualTypeOf<Receipt[]>();
expectTypeOf(createHarness({ ...host, workflows: [desk, open] })).toEqualTypeOf<Harness>();

declare const served: Awaited<ReturnType<typeof mcpTools>>;
declare const sdkSet: ToolSet;
const start = { id: "files", input: z.string() };
const mixed = workflow({
  ...start,
  tools: { ...served, refund },
  stages: (stages) =>
    stages.model("ask", { prompt: String, tools: ["read"] }).calls("act", () => [{ tool: "write", args: {} }]),
});
expectTypeOf((await harness.run(mixed, "")).receipts).toEqualTypeOf<Receipt[]>();
workflow({ ...start, prompt: String, tools: served, toolChoice: { tool: "read" } });
workflow({
  ...start,
  prompt: String,
  tools: { ...sdkSet, refund },
  risks: { read: "read" },
  toolChoice: { tool: "read" },
});
expectTypeOf(Object.values(served)[0]?.description).toEqualTypeOf<string | undefined>();

// A tool may be written in place, without `tool()`, before or after the functions that use it.
const inline = workflow({
  ...start,
  stages: (stages) => stages.calls("act", () => [{ tool: "echo", args: {} }]),
  tools: { echo: { input: z.object({}), risk: "write", run: (args, { runId }) => [args, runId] } },
});
const inlineFirst = workflow({
  ...start,
  tools: { refund, echo: { input: z.object({}), risk: "write", run: (_, { runId }) => runId } },
  prompt: (input, { receipts }) => input + receipts.some((r) => r.tool === "echo"),
});
createHarness({
  ...host,
  workflows: [inline, inlineFirst, mail],
  approver: (r) => (r.tool === "echo" ? "deny" : "pending"),
});

// A fallback gives what its schema takes: its own, the workflow's or the last stage's.
const Booking = z.object({ room: z.enum(["loft", "cellar"]), nights: z.int().default(1), tags: z.array(z.string()) });
const book = { ...start, output: Booking, prompt: String };
const usual = { room: "loft", tags: [] };
workflow({ ...book, fallback: { ...label, run: () => ({ room: "loft", tags: ["rough"] }) } });
workflow({ ...book, fallback: { ...label, run: async ({ input }) => ({ room: "cellar", tags: [input] }) } });
workflow({ ...book, fallback: { ...label, run: () => usual } });
workflow({ ...book, fallback: { ...label, run: () => vague } });
workflow({ ...book, fallback: { ...label, run: () => JSON.parse(text) } });
workflow({ ...book, fallback: { ...label, run: ({ input }) => new Map([["", usual]]).get(input) } });
workflow({ ...book, fallback: { ...label, run: ({ input }) => ({ room: /loft/.exec(input)?.[0], tags: [] }) } });
workflow({ ...book, fallback: { ...label, run: () => Promise.reject(new Error("None")) } });
// @ts-expect-error A field is missing.
workflow({ ...book, fallback: { ...label, run: () => ({ room: "loft" }) } });
// @ts-expect-error There is no such room.
workflow({ ...book, fallback: { ...label, run: () => ({ room: "attic", tags: [] }) } });
// @ts-expect-error Tags are text.
workflow({ ...book, fallback: { ...label, run: async ({ input }) => ({ room: "loft", tags: [input.length] }) } });
// @ts-expect-error It returns nothing.
workflow({ ...book, fallback: { ...label, run: () => {} } });
// @ts-expect-error Its own schema counts, and not the workflow's.
workflow({ ...book, fallback: { ...label, output: z.object({ name: z.string() }), run: () => usual } });
// @ts-expect-error Without a schema, the value is text.
workflow({ ...start, prompt: String, fallback: { ...label, run: () => 1 } });
const Length = z.string().transform((given) => given.length);
workflow({ ...start, prompt: String, output: Length, fallback: { ...label, run: () => "before the transform" } });
// @ts-expect-error The schema takes text, though it gives a number.
workflow({ ...start, prompt: String, output: Length, fallback: { ...label, run: () => 1 } });
workflow({
  ...start,
  stages: (s) => s.model("a", { prompt: String, output: Length }),
  fallback: { ...label, run: () => "" },
});
workflow({
  ...start,
  fallback: { ...label, run: ({ input }) => ({ room: "loft", tags: [input] }) },
  stages: (stages) => stages.model("book", { prompt: String, output: Booking }),
});
workflow({
  ...start,
  stages: (stages) => stages.model("book", { prompt: String, output: Booking }),
  // @ts-expect-error The last stage's schema counts.
  fallback: { ...label, run: () => "A loft" },
});
workflow({ ...base, stages: (stages) => stages.calls("act", () => []), fallback: { ...label, run: () => [] } });

// Workflows can be made by generic functions, and from tools that are there only sometimes.
export function asking<T>(output: z.ZodType<T>, empty: T) {
  return workflow({ ...start, output, prompt: String, fallback: { ...label, run: () => empty } });
}
export function withEmptyList<S extends z.ZodType>(item: S) {
  const output = z.object({ items: z.array(item) });
  return workflow({ ...start, output, prompt: String, fallback: { ...label, run: () => ({ items: [] }) } });
}
export function acting<Given extends Record<string, Tool>>(given: Given, name: string) {
  return workflow({
    ...start,
    tools: given,
    stages: (stages) => stages.calls("act", () => [{ tool: name, args: {} }]),
  });
}
export function choosing<Given extends Record<string, Tool>>(given: Given, name: string) {
  return workflow({ ...start, tools: given, prompt: String, toolChoice: { tool: name } });
}
export function calling<Args>(one: Tool<Args>, args: Args) {
  return workflow({ ...start, tools: { one }, stages: (stages) => stages.calls("act", () => [{ tool: "one", args }]) });
}
export function hosting<In, T, D>(flow: Workflow<In, T, D>): Harness {
  return createHarness({ ...host, workflows: [flow], approver: ({ tool }) => (tool === "x" ? "deny" : "pending") });
}
export function hostingAny<W extends Workflow>(workflows: W[]): Harness {
  return createHarness({ ...host, workflows, approver: ({ tool }) => (tool === "x" ? "deny" : "pending") });
}
const review = <P, Given>(stages: Stages<string, undefined, P, Given>) => stages.model("review", { prompt: String });
workflow({ ...base, stages: (stages) => review(stages) });
class Archive {
  readonly risk = "write";
  readonly input = z.object({ name: z.string() });
  run({ name }: { name: string }) {
    return name.length;
  }
}
const sometimes = workflow({
  ...start,
  tools: { archive: new Archive(), ...(text ? { refund } : {}) },
  stages: (stages) => stages.calls("act", () => [{ tool: "refund", args: { orderId: "A" } }]),
});
for (const receipt of (await harness.run(sometimes, "")).receipts) {
  if (receipt.tool === "archive") expectTypeOf(receipt.output).toBeNumber();
  if (receipt.tool === "refund") expectTypeOf(receipt.args).toEqualTypeOf<Refund>();
}
const either = workflow({ ...start, prompt: String, tools: text ? tools : undefined, toolChoice: { tool: "refund" } });
const [paying, looking] = [{ refund }, { weather }];
const oneOf = workflow({ ...start, prompt: String, tools: text ? paying : looking });
expectTypeOf((await harness.run(oneOf, "")).receipts).toEqualTypeOf<Receipt[]>();
workflow({ ...start, prompt: String, tools: text ? { refund } : {}, toolChoice: { tool: "refund" } });
await harness.run(text ? either : chat, "");
await harness.run(text ? desk : chat, "");
const both = createHarness({ ...host, workflows: [desk, workflow({ ...start, prompt: String, tools: { refund } })] });
await both.run(text ? desk : inlineFirst, "");
await both.run(text ? desk : workflow({ ...start, prompt: String, tools: { archive: new Archive() } }), "");
export const running = <W extends Workflow<string>>(flow: W) => harness.run(flow, "");
// @ts-expect-error That is no workflow.
await harness.run(refund, "");

// `toModelOutput` is given what `run` returned, and a tool that a provider defines is a tool like any other.
const shot = tool({
  input: z.object({ page: z.int() }),
  risk: "read",
  run: async ({ page }) => ({ title: `Page ${page}` }),
  toModelOutput: ({ input, output }) => ({ type: "text", value: output.title + input.page }),
});
const search = openai.tools.webSearch({});
const browsing = workflow({ ...start, prompt: String, tools: { shot, search }, risks: { search: "read" } });
expectTypeOf<CallsOf<typeof browsing>["tool"]>().toEqualTypeOf<"shot" | "search">();
