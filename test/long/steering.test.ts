import { asTool, memoryStore, type Store, tool, workflow } from "pawl";
import { reply, type ScriptStep, scriptedModel } from "pawl/testing";
import { expect, test } from "vitest";
import { z } from "zod";
import { latch, rig, ruling } from "../loop/rig.ts";
import { agent, byTurn, task, till } from "./setup.ts";

const MESSAGE = "Leave the tests alone.";

/** Gives `step` until it has been sent the message. */
const heeding = (step: () => ScriptStep | Promise<ScriptStep>) =>
  scriptedModel(({ text }) => (text.includes(MESSAGE) ? "Heeded." : step()));

type Pause = <T>(value: T) => Promise<T>;

const PLACES: Record<string, (pause: Pause) => [first: () => any, more?: object]> = {
  "the prompt is made": (pause) => [() => "Stale.", { prompt: () => pause("Go.") }],
  "the request is cleared": (pause) => [() => "Stale.", { inputGuards: { slow: () => pause(true) } }],
  "the model answers": (pause) => [() => pause("Stale.")],
  "the answer is checked": (pause) => [
    () => "Stale.",
    { checks: (check: any) => [check.constraint("slow", () => pause(true))] },
  ],
  "a judge is asked": (pause) => {
    const model = scriptedModel(() => pause(reply.json({ reason: "", pass: true })));
    return [() => "Stale.", { checks: (check: any) => [check.judge("good", { criteria: "Good.", model })] }];
  },
  "a read runs": (pause) => [
    () => reply.call("look"),
    { tools: { look: tool({ input: z.object({}), risk: "read", run: () => pause("Seen.") }) } },
  ],
  "a child runs": (pause) => [
    () => reply.calls(task("child")),
    {
      tools: {
        child: asTool(
          agent(
            "child",
            scriptedModel(() => pause("Seen.")),
          ),
        ),
      },
    },
  ],
};

test.each(Object.keys(PLACES))("a message that comes while %s is seen before the run is accepted", async (place) => {
  const gate = latch();
  const [first, more] = PLACES[place]!((value) => gate.wait().then(() => value));
  const model = heeding(first);
  const { start, harness } = rig(agent("agent", model, undefined, more));
  const runId = await start();
  await gate.entered;
  expect(await harness.steer(runId, MESSAGE)).toBe("recorded");
  gate.release(true);
  expect(await harness.wait(runId)).toMatchObject({ status: "accepted", value: "Heeded." });
  expect(model.calls.at(-1)!.text.split(MESSAGE)).toHaveLength(2);
  expect(await harness.steer(runId, "More.")).toBe("too_late");
});

test("it withdraws a candidate under review, whose approval is then stale", async () => {
  const flow = agent(
    "agent",
    heeding(() => "Stale."),
    undefined,
    { checks: (check: any) => [check.review()] },
  );
  const { run, harness, request } = rig(flow);
  const { runId } = await run();
  const old = await request();
  await harness.steer(runId, MESSAGE);
  await harness.wait(runId);
  expect(await harness.approvals.decide(old.id, ruling(old))).toBe("stale");
  expect(await harness.approvals.list()).toMatchObject([{ candidate: "Heeded." }]);
});

test("it withdraws calls that wait for approval or have it, and lets the one in flight end", async () => {
  const writing = latch<string>();
  const orders: string[] = [];
  const { refund } = till({ run: ({ order }: any) => (orders.push(order), writing.wait()) });
  const calls = reply.calls(...["A", "B", "C"].map((order): [string, unknown] => ["refund", { order }]));
  const { run, harness } = rig(
    agent(
      "agent",
      heeding(() => calls),
      { refund },
    ),
  );
  const { runId } = await run();
  const [a, b] = await harness.approvals.list();
  for (const request of [b!, a!]) await harness.approvals.decide(request.id, ruling(request));
  await writing.entered;
  await harness.steer(runId, MESSAGE);
  expect(await harness.approvals.list()).toEqual([]);
  writing.release("Paid.");
  const { status, receipts, denials } = await harness.wait(runId);
  expect([status, orders, receipts.length]).toEqual(["accepted", ["A"], 1]);
  expect(denials.map(({ code }) => code)).toEqual(["steered", "steered"]);
});

test("calls from a model that had not seen it never run, and may be made again", async () => {
  const gate = latch<ScriptStep>();
  const { refund, paid } = till();
  const call = reply.call("refund", { order: "A" });
  const { start, harness } = rig(agent("agent", byTurn(gate.wait, call, "Done."), { refund }), [], {
    approver: () => "approve",
  });
  const runId = await start();
  await gate.entered;
  await harness.steer(runId, MESSAGE);
  gate.release(call);
  expect(await harness.wait(runId)).toMatchObject({ denials: [{ code: "steered" }], receipts: [{ callId: "c2" }] });
  expect(paid).toEqual(["A"]);
});

test("a hard check still rejects what was said before it", async () => {
  const gate = latch<string>();
  const flow = agent("agent", heeding(gate.wait), undefined, {
    checks: (check: any) => [check.policy("no", () => false)],
  });
  const { start, harness } = rig(flow);
  const runId = await start();
  await gate.entered;
  await harness.steer(runId, MESSAGE);
  gate.release("Bad.");
  expect(await harness.wait(runId)).toMatchObject({ status: "rejected", usage: { modelCalls: 1 } });
});

test("text that was streamed before it is withdrawn", async () => {
  const gate = latch<string>();
  const { start, harness } = rig(agent("agent", heeding(gate.wait), undefined, { stream: true }));
  const runId = await start();
  await gate.entered;
  await harness.steer(runId, MESSAGE);
  gate.release("Stale.");
  let shown = "";
  for await (const item of harness.stream(runId)) {
    if (item.type === "text") shown += item.text;
    if (item.type === "withdrawn") shown = "";
  }
  expect(shown).toBe("Heeded.");
});

test.each([{ modelCalls: 1 }, { steers: 0 }])(
  "it is too late under the budget %j, and changes nothing",
  async (budget) => {
    const { run, harness } = rig(
      agent("agent", byTurn("Fine."), undefined, { budget, checks: (check: any) => [check.review()] }),
    );
    const waiting = await run();
    expect(await harness.steer(waiting.runId, MESSAGE)).toBe("too_late");
    expect(await harness.get(waiting.runId)).toMatchObject(waiting);
  },
);

test("it is too late in a calls stage, and an earlier stage's message reaches the later ones", async () => {
  const gate = latch<string>();
  const model = heeding(gate.wait);
  const flow = workflow({
    id: "staged",
    input: z.string(),
    model,
    tools: { refund: till().refund },
    stages: (stages) =>
      stages
        .model("first", { prompt: () => "One." })
        .model("second", { prompt: () => "Two." })
        .calls("pay", () => [{ tool: "refund", args: { order: "A" } }]),
  });
  const { start, harness } = rig(flow);
  const runId = await start();
  await gate.entered;
  await harness.steer(runId, MESSAGE);
  gate.release("Stale.");
  expect(await harness.wait(runId)).toMatchObject({ on: "approval" });
  expect(model.calls.at(-1)!.text).toBe(`Two.\n\n${MESSAGE}`);
  expect(await harness.steer(runId, "Stop.")).toBe("too_late");
});

test("it joins the thread, meets the input guards, and is only for who may see the run", async () => {
  const model = heeding(() => reply.call("refund", { order: "A" }));
  const inputGuards = { rude: ({ text }: any) => !text.includes("rude") };
  const { run, harness } = rig(agent("agent", model, { refund: till().refund }, { inputGuards }));
  const { runId } = await run("Go.", { thread: "t", actor: "ada" });
  await expect(harness.as({ actor: "bo" }).steer(runId, MESSAGE)).rejects.toMatchObject({ code: "run_not_found" });
  await expect(harness.steer(runId, " ")).rejects.toMatchObject({ code: "invalid_argument" });
  await harness.as({ actor: "ada" }).steer(runId, MESSAGE);
  await harness.wait(runId);
  expect(await run("Next.", { thread: "t", actor: "ada" })).toMatchObject({ value: "Heeded." });
  expect(JSON.stringify(await harness.threads.messages("t", { actor: "ada" }))).toContain(MESSAGE);

  const other = await run();
  await harness.steer(other.runId, "Something rude.");
  expect(await harness.wait(other.runId)).toMatchObject({ status: "rejected", reason: { code: "rude" } });
});

test("a request that was being cleared when the message came is never sent in place of the one that was stored", async () => {
  const [reading, stale, inner] = [latch<string>(), latch(), memoryStore()];
  // The guard of the request without the message answers just as the request with it is committed.
  const store: Store = {
    ...inner,
    async commit(commit) {
      if (commit.record.includes('"steersSent":1'))
        await new Promise((resolve) => (stale.release(true), setImmediate(resolve)));
      return inner.commit(commit);
    },
  };
  const look = tool({ input: z.object({}), risk: "read", run: reading.wait });
  const slow = ({ text }: { text: string }) => !text.includes("Seen.") || text.includes(MESSAGE) || stale.wait();
  const model = byTurn(reply.call("look"), ({ text }) => (text.includes(MESSAGE) ? "Heeded." : "Stale."));
  const flow = agent("agent", model, { look }, { inputGuards: { slow } });
  const { start, harness } = rig(flow, [], { store });
  const runId = await start();
  await reading.entered;
  await rig(flow, [], { store }).harness.steer(runId, MESSAGE);
  reading.release("Seen.");
  await stale.entered;
  expect(await harness.wait(runId)).toMatchObject({ value: "Heeded." });
});
