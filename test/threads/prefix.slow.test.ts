import fc from "fast-check";
import { createHarness, memoryStore, tool, workflow } from "pawl";
import { expect, test } from "vitest";
import { z } from "zod";
import { unless } from "../../base/errors.ts";
import { claude, mistral, openai, type Say, thinkingIn } from "../conversation/providers.ts";
import { breaksOf } from "../conversation/setup.ts";
import { desk } from "./setup.ts";

const blocksOf = ({ messages }: any) =>
  messages.flatMap(({ role, content }: any) => content.map((block: any) => JSON.stringify({ role, ...block })));

const input = z.object({ n: z.number().optional() });
const tools = {
  lookup: tool({ input, risk: "read", run: () => "Found." }),
  refund: tool({ input, risk: "write", run: () => "Refunded." }),
};

test("across turns and a wait, Claude gets all its reasoning back, and is asked to cache", async () => {
  const { model, bodies, statuses } = await claude([{ call: "lookup" }, "A", { call: "refund" }, "B", "C", "D"]);
  const { say, decide, harness } = desk({ flow: { model, tools } });
  await say("One");
  const { runId } = await say("Two");
  await say("Three");
  await decide(runId);
  await harness.wait(runId);
  await say("Four");
  expect(statuses).toEqual([200, 200, 200, 200, 200, 200]);
  expect([thinkingIn(bodies()[5]).length, bodies()[5].cache_control]).toEqual([5, { type: "ephemeral" }]);
});

test("a thread moves from OpenAI to Mistral after a tool turn", async () => {
  const first = desk({ flow: { tools, model: (await openai("one", [{ call: "lookup" }, "A"])).model } });
  await first.say("One");
  const { say, harness } = first.another({ flow: { tools, model: (await mistral("B")).model } });
  const results = [await say("Two"), await say("Three")];
  expect(results).toMatchObject([{ value: "B" }, { value: "B" }]);
  expect(await Promise.all(results.map(({ runId }) => breaksOf(harness, runId)))).toEqual([["model"], [undefined]]);
});

const SAYS: Say[] = [
  "Fine",
  "Fine",
  "Bad",
  "Unsure",
  "Bold",
  { call: "lookup" },
  { call: "refund" },
  { call: "refund" },
];
const MOVES = ["say", "say", "say", "approve", "approve", "reject", "answer", "cancel", "restart"];
const BREAKING = ["edit", "erase", "deploy"];

/** Plays the moves against the stand-in for Claude, which refuses reasoning that is signed over anything else. */
async function play(script: Say[], moves: [string, number][]) {
  const server = await claude([...script, ...Array(200).fill("Fine")]);
  const store = memoryStore();
  let instructions = "Help.";
  const flow = workflow({
    id: "agent",
    input: z.string(),
    prompt: (text) => text,
    tools,
    checks: (check) => [
      check.constraint("bad", (text) => text !== "Bad"),
      check.constraint("unsure", (text) => text !== "Unsure" || "Which?", { onFail: "clarify" }),
      check.policy("bold", (text) => text !== "Bold", { onFail: "review" }),
    ],
  });
  const open = () =>
    createHarness({
      workflows: [flow],
      model: server.model,
      store,
      approver: () => "pending",
      resolve: () => ({ instructions }),
    });
  let harness = open();
  for (const [at, [move, pick]] of moves.entries()) {
    const one = <T>(list: T[]) => list[pick % (list.length || 1)];
    const turn = one(await harness.threads.turns("t"))?.runId;
    const request = one(await harness.approvals.list());
    if (move === "say" || move === "edit")
      await harness.run(flow, `Turn ${at}`, { thread: "t", supersedes: move === "edit" ? turn : undefined });
    if (request && (move === "approve" || move === "reject")) {
      const reviewer = { id: "rae", roles: ["approver"] };
      await harness.approvals.decide(request.id, { digest: request.digest, decision: move, reviewer });
      await harness.wait(request.runId);
    }
    if (turn && move === "answer") await harness.answer(turn, `Answer ${at}`).then(() => harness.wait(turn));
    if (turn && (move === "cancel" || move === "erase")) await harness.cancel(turn);
    if (turn && move === "erase") await harness.erase(turn);
    const last = move === "fork" && (await harness.threads.turns("t")).at(-1)?.runId;
    if (last) {
      await harness.cancel(last);
      await harness.fork(last).then(({ runId }) => harness.wait(runId), unless("not_forkable"));
    }
    if (move === "deploy") instructions += " Please.";
    if (move === "restart") harness = await harness.close().then(open);
  }
  await harness.close();
  return server;
}

const scripts = fc.array(fc.constantFrom(...SAYS), { minLength: 20, maxLength: 30 });
const plays = (moves: string[]) =>
  fc.array(fc.tuple(fc.constantFrom(...moves), fc.nat(9)), { minLength: 12, maxLength: 20 });

test("each request of a thread extends the last, but for a rejected candidate at its end", async () => {
  const property = fc.asyncProperty(scripts, plays(MOVES), async (script, moves) => {
    const { statuses, bodies } = await play(script, moves);
    expect(statuses).not.toContain(400);
    const requests = bodies().map(blocksOf);
    for (const [at, request] of requests.slice(1).entries()) {
      const before = requests[at]!;
      const kept = before.at(-1).includes("was not accepted") ? before.slice(0, -2) : before;
      expect(request.slice(0, kept.length)).toEqual(kept);
    }
  });
  await fc.assert(property, { seed: 15, numRuns: 40 });
});

test("no request is refused after edits, erasures and deploys", async () => {
  const property = fc.asyncProperty(scripts, plays([...MOVES, ...BREAKING]), async (script, moves) => {
    expect((await play(script, moves)).statuses).not.toContain(400);
  });
  await fc.assert(property, { seed: 15, numRuns: 60 });
});

test("a deploy stays a break when the turn that first met it is edited away", async () => {
  const moves = ["say", "deploy", "say", "approve", "edit"].map((move): [string, number] => [move, 1]);
  expect((await play([{ call: "refund" }], moves)).statuses).toEqual([200, 200, 200, 200]);
});

test("no request is refused after outages and forks", async () => {
  const failing = fc.array(fc.constantFrom(...SAYS, 401, 401), { minLength: 20, maxLength: 30 });
  const property = fc.asyncProperty(
    failing,
    plays([...MOVES, ...BREAKING, "fork", "fork", "fork"]),
    async (script, moves) => {
      expect((await play(script, moves)).statuses).not.toContain(400);
    },
  );
  await fc.assert(property, { seed: 15, numRuns: 20 });
});
