import { expect, test } from "vitest";
import { isSummary } from "../long/setup.ts";
import { refundOf } from "../tools/desk.ts";
import { customer, failedAfterRefund, OUTAGE, open } from "../tools/outage.ts";

const turn = { ...customer, thread: "chat" };

test("a fork takes its origin's place, and later turns see the refund", async () => {
  const { first, ...desk } = await failedAfterRefund({}, turn);
  desk.say(refundOf("A"), "It is refunded.");
  const [{ runId }, again] = await Promise.all(
    [desk, desk.deploy()].map(({ harness }) => harness.fork(first.runId, { key: "retry" })),
  ).then(([one, two]) => [one!, two] as const);
  expect([await desk.harness.wait(runId), again]).toMatchObject([{ status: "accepted" }, { runId }]);
  expect(await desk.harness.threads.turns("chat", customer)).toMatchObject([{ runId }]);
  desk.say(refundOf("A"));
  await desk.harness.run(desk.support, "Thanks.", turn);
  expect(JSON.stringify(desk.lastRequest()).match(/Please help|It is refunded|Thanks/g)).toHaveLength(3);
  expect(desk.effects).toHaveLength(1);
});

test("a fork is refused once the thread has gone on", async () => {
  const { first, ...desk } = await failedAfterRefund({}, turn);
  await desk.harness.run(desk.support, "Hello?", turn);
  await expect(desk.harness.fork(first.runId)).rejects.toMatchObject({ code: "not_forkable" });
  expect(await desk.harness.threads.turns("chat", customer)).toHaveLength(2);
});

test("a fork that today's rules refuse leaves the thread as it was, so its origin can be forked later", async () => {
  const { first, ...desk } = await failedAfterRefund({}, { ...turn, messageIds: ["m1"] });
  const closed = desk.deploy({ workflow: { admission: { closed: () => false } } });
  const refusal = { code: "not_forkable", message: expect.stringContaining("(closed)") };
  await expect(closed.harness.fork(first.runId)).rejects.toMatchObject(refusal);
  const { runId, status } = await desk.fork(first.runId);
  const turns = await desk.harness.threads.turns("chat", customer);
  expect([status, turns]).toMatchObject(["accepted", [{ runId, messageIds: ["m1"] }]]);
});

test("the model hears of an inherited write once, and still does after the fork is edited away", async () => {
  const { first, ...desk } = await failedAfterRefund({}, turn);
  const mentions = () => JSON.stringify(desk.lastRequest()).match(/orderId/g)?.length;
  desk.say(OUTAGE);
  const { runId } = await desk.fork((await desk.fork(first.runId)).runId);
  expect([mentions(), await desk.harness.threads.droppedWrites(runId)]).toMatchObject([1, [{ isInherited: true }]]);
  await desk.harness.run(desk.support, "Thanks.", turn);
  expect(mentions()).toBe(1);

  const edit = await desk.harness.run(desk.support, "Never mind.", { ...turn, supersedes: runId });
  expect(JSON.stringify(desk.lastRequest())).toContain("since been replaced, refund was called");
  expect([mentions(), await desk.harness.threads.droppedWrites(edit.runId)]).toEqual([
    1,
    [{ runId: first.runId, workflow: "support", callId: "c1", tool: "refund", status: "done" }],
  ]);
});

test("the fork of a turn that resumed after an earlier one had spoken has its prompt and its calls", async () => {
  const desk = open({ approver: () => "pending" });
  desk.say(refundOf("A"), refundOf("B"), "A is refunded.", OUTAGE);
  const runIds: string[] = [];
  for (const text of ["Refund the first.", "Refund the second."])
    runIds.push((await desk.harness.run(desk.support, text, { thread: "chat" })).runId);
  for (const [at, runId] of runIds.entries()) {
    await desk.decide(desk.asked[at]!);
    await desk.harness.wait(runId);
  }
  expect(await desk.fork(runIds[1]!)).toMatchObject({ status: "accepted", receipts: [{ args: { orderId: "B" } }] });
  expect(JSON.stringify(desk.lastRequest())).toMatch(/A is refunded.*Refund the second.*"refunded":"B"/);
});

test.each(["after", "while"])("a turn that is erased %s a fork is made leaves no summary in it", async (when) => {
  let onAdmission = async (): Promise<unknown> => undefined;
  const desk = open({
    script: (call) => (isSummary(call) ? `They said ${/PIN \d+/.exec(call.text)?.[0]}.` : "Noted."),
    workflow: { compaction: { atTokens: 1_500 }, admission: { open: () => onAdmission().then(() => true) } },
  });
  const say = (text: string) => desk.harness.run(desk.support, text.padEnd(600, " and so on"), turn);
  const holdsPin = async (runId: string) => JSON.stringify(await desk.store.payloads(runId)).includes("4711");
  const first = await say("My PIN 4711");
  let last = await say("Hello");
  while (!(await holdsPin(last.runId))) last = await say("More");

  const erase = () => desk.harness.erase(first.runId);
  if (when === "while") onAdmission = erase;
  const { runId } = await desk.fork(last.runId);
  if (when === "after") await erase();
  expect(await holdsPin(runId)).toBe(false);
});
