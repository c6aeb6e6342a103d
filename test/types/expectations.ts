// Compiled by types.test.ts, and never run.

import { openai } from "@ai-sdk/openai";
import { createHarness, memoryStore, type Result, tool, workflow } from "pawl";
import { creditLedger } from "pawl/credits";
import { sqliteStore } from "pawl/sqlite";
import { expectTypeOf } from "vitest";
import { z } from "zod";

type ValueOf<R> = R extends { status: "accepted"; value: infer T } ? T : never;
type PartialOf<R> = R extends { status: "degraded"; partial: infer D } ? D : never;

const harness = createHarness({ workflows: [], model: openai("gpt-5"), store: memoryStore() });
const Booking = z.object({ room: z.enum(["loft", "cellar"]), on: z.coerce.date(), sources: z.array(z.string()) });
type Booking = z.output<typeof Booking>;
const label = { label: "rough", lost: ["date"], notice: "The date is missing." };

// A run takes the schema's input. The workflow's functions, and the caller, get its output.
const book = workflow({
  id: "book",
  input: z.object({ mail: z.string(), guests: z.int().default(1) }),
  output: Booking,
  admission: { too_many: ({ guests }) => guests < 9 },
  requires: { empty: ({ mail }, { answers }) => mail.length + answers.length > 0 },
  prompt: (input) => (expectTypeOf(input).toEqualTypeOf<{ mail: string; guests: number }>(), input.mail),
  checks: (check) => [
    check.citations({ from: (booking) => booking.sources, sources: ({ mail }) => ({ mail }) }),
    check.constraint("past", (booking) => (expectTypeOf(booking).toEqualTypeOf<Booking>(), "Pick a later day.")),
    check.policy("crowded", ({ room }, { input }) => room === "loft" || input.guests < 3, { onFail: "review" }),
    check.judge("apt", { criteria: "It suits the mail.", show: ({ room }, { input }) => [room, input.mail] }),
    // @ts-expect-error The output has no such field.
    check.constraint("price", (booking) => booking.price > 0),
    // @ts-expect-error A check must give a verdict.
    check.constraint("silent", () => {}),
    // @ts-expect-error A judge is never hard.
    check.judge("strict", { criteria: "…", onFail: "reject" }),
  ],
  approval: { role: "host", expiresInMs: 60_000, evidence: (booking) => booking.on.getDay() },
  fallback: { ...label, run: ({ input, reason }) => ({ room: "loft", on: input.guests, sources: [reason.code] }) },
  budget: { modelCalls: 3 },
});
const booked = await harness.run(book, { mail: "Friday?" });
expectTypeOf(booked).toEqualTypeOf<Result<Booking, Booking>>();
// @ts-expect-error The input has the wrong shape.
await harness.run(book, "Friday?");
// @ts-expect-error The same for a start, and in a caller's view.
await harness.as({ actor: "ada" }).start(book, { mail: 1 });
expectTypeOf(await harness.run("book", 1)).toEqualTypeOf<Result>();

// Only an accepted result has a value.
// @ts-expect-error The status has not been looked at.
console.log(booked.value);
// @ts-expect-error A degraded result has `partial` instead.
if (booked.status === "degraded") console.log(booked.value);
// @ts-expect-error Only `get` can say this.
console.log(booked.status === "running");
console.log((await harness.get(booked.runId)).status === "running");
if (booked.status === "waiting" && booked.on === "clarification") expectTypeOf(booked.question).toBeString();

// With no schema the value is text.
const chat = workflow({ id: "chat", input: z.string(), prompt: (text) => [{ role: "user", content: text }] });
expectTypeOf(await harness.run(chat, "Hello")).toEqualTypeOf<Result<string, string>>();
// @ts-expect-error There is no such option.
workflow({ id: "typo", input: z.string(), prompt: (text) => text, check: () => [] });

// A context's data reaches prompts, routes and checks, and may be absent in a fallback.
workflow({
  id: "lookup",
  input: z.string(),
  context: async (question, { reason }) => ({ id: "rooms-1", data: { rooms: [question, reason?.code ?? ""] } }),
  prompt: (_, { context }) => (expectTypeOf(context).toEqualTypeOf<{ rooms: string[] }>(), ""),
  routes: { short: { when: (question) => question.length < 9, prompt: (_, { context }) => context.rooms.join() } },
  checks: (check) => [check.referential("room", (text, { context }) => context.rooms.includes(text))],
  fallback: {
    ...label,
    run: ({ context }) => (expectTypeOf(context).toEqualTypeOf<{ rooms: string[] } | undefined>(), ""),
  },
});

// The schemas may stand anywhere. `context` must come before the functions that use it.
workflow({
  id: "reordered",
  context: (question) => ({ id: "length", data: question.length }),
  prompt: (question, { context }) => question.trim() + context.toFixed(),
  checks: (check) => [check.constraint("room", ({ room }) => room === "loft")],
  output: Booking,
  input: z.string(),
});

// A fallback's own schema types `partial`, and a waiver adds the workflow's.
const Room = z.object({ name: z.string() });
const rough = workflow({
  id: "rough",
  input: z.string(),
  output: Booking,
  prompt: (mail) => mail,
  fallback: {
    ...label,
    output: Room,
    checks: (check) => [check.policy("named", ({ name }) => name !== "")],
    run: () => ({ name: "loft" }),
  },
});
expectTypeOf(await harness.run(rough, "")).toEqualTypeOf<Result<Booking, { name: string }>>();
const waived = workflow({
  id: "waived",
  input: z.string(),
  output: Booking,
  prompt: (mail) => mail,
  fallback: { ...label, output: Room, run: () => ({ name: "loft" }) },
  waiver: true,
});
const lenient = await harness.run(waived, "");
expectTypeOf<PartialOf<typeof lenient>>().toEqualTypeOf<Booking | { name: string }>();

// Each stage sees the value before it, and the last gives the run's.
const reserve = tool({
  description: "Reserve a room",
  input: z.object({ room: z.string(), nights: z.int().default(1) }),
  risk: "write",
  approval: { role: "host", evidence: ({ nights }) => nights * 80 },
  idempotent: true,
  run: (args, { idempotencyKey, signal }) => (expectTypeOf(args.nights).toBeNumber(), [idempotencyKey, signal.aborted]),
});
// @ts-expect-error A tool must declare its risk.
tool({ input: z.object({}), run: () => 1 });
const staged = workflow({
  id: "staged",
  input: z.string(),
  tools: { reserve },
  context: (mail) => ({ id: "rates", data: { rate: mail.length } }),
  stages: (stages) =>
    stages
      .model("plan", {
        output: Booking,
        prompt: (mail, { context }) => mail + context.rate,
        checks: (check) => [check.review()],
      })
      .calls("act", ({ room }) => [{ tool: "reserve", args: { room } }])
      .model("count", {
        output: z.object({ done: z.int() }),
        prompt: (_, { previous }) => previous.map((call) => call.tool).join(),
      }),
  fallback: { ...label, checks: (check) => [check.policy("none", ({ done }) => done === 0)], run: () => ({ done: 0 }) },
});
const finished = await harness.run(staged, "");
expectTypeOf<ValueOf<typeof finished>>().toEqualTypeOf<{ done: number }>();
expectTypeOf<PartialOf<typeof finished>>().toEqualTypeOf<{ done: number }>();

// Workflows of different types share a harness, with tools, approvals and credits.
const store = sqliteStore("rooms.db");
const desk = createHarness({
  workflows: [
    book,
    chat,
    staged,
    workflow({
      id: "open",
      input: z.string(),
      prompt: (text) => text,
      dynamicTools: async ({ tenant }) => ({ ping: { input: z.object({}), run: () => tenant } }),
    }),
  ],
  store,
  meter: creditLedger(store, { price: ({ inputTokens, outputTokens }) => inputTokens + outputTokens }),
  resolve: async ({ tenant }) => ({ model: openai("gpt-5"), byok: tenant === "acme" }),
  approver: async (request) => {
    console.log(request.digest);
    return "pending";
  },
});
for (const { id, digest } of await desk.approvals.list()) {
  await desk.approvals.decide(id, { digest, decision: "approve", reviewer: { id: "rae", roles: ["host"] } });
  await desk.as({ actor: "rae" }).approvals.decide(id, { digest, decision: "approve" });
  // @ts-expect-error The operator has to name the reviewer.
  await desk.approvals.decide(id, { digest, decision: "approve" });
}
expectTypeOf(await desk.wait<Booking>("run_1")).toEqualTypeOf<Result<Booking>>();
expectTypeOf((await desk.work({ once: true })).woken).toBeNumber();
await desk.work({ concurrency: 2 }).stop();
