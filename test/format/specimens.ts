// The application that wrote the fixtures, and that resumes them. A run's input names the specimen that it is to be.
// Every later release resumes the old fixtures with these workflows, so their versions, stages and tools must stay as they are.

import { asTool, createHarness, type HarnessOptions, type StoreWithLedger, tool, workflow } from "pawl";
import { creditLedger } from "pawl/credits";
import { type ManualClock, reply, type ScriptStep, scriptedModel } from "pawl/testing";
import { z } from "zod";

export const TENANT = "acme";
export const WRITTEN_AT_MS = Date.UTC(2030, 0, 1);

/** By name: the state that it is stored in, and the status that it has at its end. */
export const SPECIMENS = {
  offered: ["admitted", "accepted"],
  slowPrompt: ["routed", "accepted"],
  slowGuard: ["prepared", "accepted"],
  slowModel: ["invoking", "accepted"],
  slowCheck: ["validating", "accepted"],
  backoff: ["recoverable", "accepted"],
  slowFallback: ["fallingBack", "degraded"],
  slowGuardrail: ["screening", "accepted"],
  slowWrite: ["dispatching", "accepted"],
  question: ["awaitingClarification", "accepted"],
  slowApprover: ["awaitingApproval", "accepted"],
  review: ["awaitingApproval", "accepted"],
  gatedWrite: ["awaitingApproval", "accepted"],
  unknownWrite: ["awaitingReconciliation", "accepted"],
  streamed: ["accepted", "accepted"],
  finishedWrite: ["accepted", "accepted"],
  payloadsErased: ["accepted", "accepted"],
  fellBack: ["degraded", "degraded"],
  forbidden: ["rejected", "rejected"],
  unauthorised: ["failed", "failed"],
  cancelled: ["cancelled", "cancelled"],
  handedOver: ["transferred", "transferred"],
  // Format 1 has none of these.
  ruledWrite: ["accepted", "accepted"],
  slowReservation: ["reserving", "accepted"],
  firstTurn: ["accepted", "accepted"],
  waitingTurn: ["awaitingApproval", "accepted"],
  compacted: ["awaitingCompletion", "accepted"],
  parent: ["awaitingCompletion", "accepted"],
  slowStop: ["stopping", "cancelled"],
} as const;

export type Name = keyof typeof SPECIMENS;

export const THREAD = "chat";
export const RULED: readonly string[] = ["ruledWrite", "slowReservation"];
export const LONG: readonly string[] = ["compacted", "parent", "slowStop"];
const TURNS: readonly string[] = ["firstTurn", "waitingTurn"];
const WRITERS = ["slowGuardrail", "slowWrite", "gatedWrite", "unknownWrite", "finishedWrite", "waitingTurn", ...RULED];
const ANSWER = { text: "Grüße, 'quoted'\n🙂", at: "2030-01-01T00:00:00.000Z" };

/** While `isWriting`, each slow specimen stops for good at its own place, as if its worker had died there. */
export function openSpecimens(
  store: StoreWithLedger,
  clock: ManualClock,
  isWriting: boolean,
  more: Partial<HarnessOptions> = {},
) {
  const writes: string[] = [];
  const stopped = new Set<string>();
  const stall = async (name: unknown, at: Name): Promise<true> =>
    isWriting && name === at ? (stopped.add(at), new Promise(() => {})) : true;

  const specimen = workflow({
    id: "specimen",
    input: z.string(),
    output: z.object({ text: z.string(), at: z.iso.datetime().transform((text) => new Date(text)) }),
    requires: { unclear: (name, { answers }) => name !== "question" || answers.length > 0 || "Which one?" },
    prompt: (name) => stall(name, "slowPrompt").then(() => name),
    inputGuards: { unsafe: ({ text }) => stall(/slowGuard\b/.exec(text)?.[0], "slowGuard") },
    checks: (check) => [
      check.constraint("slow", (_, { input }) => stall(input, "slowCheck")),
      check.policy("forbidden", (_, { input }) => input !== "forbidden"),
      check.policy("delicate", (_, { input }) => input !== "handedOver", { onFail: "transfer", owner: "support" }),
      check.policy("large", (_, { input }) => !["review", "slowApprover", "cancelled"].includes(input), {
        onFail: "review",
      }),
    ],
    tools: {
      pay: tool({
        input: z.object({ name: z.string() }),
        risk: "write",
        async run({ name }) {
          writes.push(name);
          if (name === "unknownWrite") throw new Error("The connection was cut.");
          return stall(name, "slowWrite").then(() => "paid");
        },
      }),
    },
    guardrails: { before: { slow: ({ args }) => stall((args as { name: string }).name, "slowGuardrail") } },
    fallback: {
      label: "canned",
      lost: ["detail"],
      notice: "This is a standard answer.",
      on: ["reply_cut_off"],
      run: ({ input }) => stall(input, "slowFallback").then(() => ANSWER),
    },
  });

  const ruled = workflow({
    id: "ruled",
    input: z.string(),
    prompt: (name) => name,
    tools: {
      pay: tool({
        input: z.object({ name: z.string() }),
        risk: "write",
        once: ({ name }) => name,
        approval: {
          auto: { when: () => true, cap: { per: () => "all", amount: () => 1, max: 2, windowMs: 86_400_000 } },
        },
        run: ({ name }) => (writes.push(name), "paid"),
      }),
    },
  });

  const helper = workflow({
    id: "helper",
    input: z.string(),
    prompt: (name) => name,
    model: scriptedModel(({ prompt, text }) => (prompt.length > 1 ? "Paid." : reply.call("pay", { name: text }))),
    tools: {
      pay: tool({
        input: z.object({ name: z.string() }),
        risk: "write",
        run: ({ name }) => (writes.push(name), stall(name, "slowStop").then(() => "paid")),
      }),
    },
  });

  // "compacted" reads pages until it has been summarised, and then waits for its client.
  const long = workflow({
    id: "long",
    input: z.string(),
    prompt: (name) => name,
    compaction: { atTokens: 700 },
    model: scriptedModel(({ prompt, text }) => {
      if (text.includes("Summarise it")) return "The pages were read.";
      if (!text.startsWith("compacted")) return prompt.length > 1 ? "Done." : reply.call("helper", { value: text });
      if (text.includes("confirm(")) return "Done.";
      return text.includes("The pages were read.") ? reply.call("confirm") : reply.call("read", { at: prompt.length });
    }),
    tools: {
      helper: asTool(helper),
      confirm: tool({ input: z.object({}), risk: "read", deferred: true }),
      read: tool({ input: z.object({ at: z.int() }), risk: "read", run: ({ at }) => `Page ${at}. `.repeat(60) }),
    },
  });

  const model = scriptedModel(async ({ prompt, text }): Promise<ScriptStep> => {
    const name = Object.keys(SPECIMENS).findLast((each) => new RegExp(`^${each}$`, "m").test(text))!;
    await stall(name, "slowModel");
    if (name === "backoff" && isWriting) return reply.httpError(503);
    if (name === "unauthorised") return reply.httpError(401);
    if (name === "slowFallback" || name === "fellBack") return reply.cutOff();
    const hasResult = prompt.some(({ role }) => role === "tool");
    return WRITERS.includes(name) && !hasResult ? reply.call("pay", { name }) : reply.json(ANSWER);
  });

  const ledger = creditLedger(store, { price: (usage) => usage.inputTokens + usage.outputTokens, clock });
  let latest: Name | undefined;
  const book = store.ledger;
  const reserve: typeof book.reserve = (...args) => stall(latest, "slowReservation").then(() => book.reserve!(...args));
  const stalling: StoreWithLedger = { ...store, ledger: { ...book, reserve } };
  const harness = createHarness({
    workflows: [specimen, ruled, long],
    model,
    store: stalling,
    clock,
    meter: ledger,
    approver: ({ runId }) => stall(runId === slowApproverId && "slowApprover", "slowApprover").then(() => "pending"),
    ...more,
  });
  let slowApproverId: string | undefined;

  async function start(name: Name): Promise<string> {
    const options = { key: name, tenant: TENANT, actor: "ada", stream: name === "streamed" };
    const thread = TURNS.includes(name) ? THREAD : undefined;
    latest = name;
    const id = LONG.includes(name) ? "long" : RULED.includes(name) ? "ruled" : "specimen";
    const { runId } = await harness.start(id, name, { ...options, thread });
    if (name === "slowApprover") slowApproverId = runId;
    return runId;
  }

  async function approve(runId: string): Promise<string> {
    const [request] = await harness.approvals.list({ runId });
    const reviewer = { id: "bo", roles: ["approver"], tenant: TENANT };
    return harness.approvals.decide(request!.id, { digest: request!.digest, reviewer, decision: "approve" });
  }

  /** What a user can read of a run, as JSON. */
  async function read(runId: string) {
    const view = await harness.get(runId).catch(({ code }: { code: string }) => ({ error: code }));
    const history = (await harness.history(runId)).map((event) =>
      [event.version, event.from, event.trigger, event.to, event.reason, event.at].join(" "),
    );
    return JSON.parse(JSON.stringify({ runId, view, history }));
  }

  return { harness, ledger, writes, stopped, start, approve, read };
}
