import { tool } from "pawl";
import { reply } from "pawl/testing";
import { expect, test } from "vitest";
import { z } from "zod";
import { eachStore } from "../support/stores.ts";
import { type DeskOptions, deferred, denialCodes, eventually, order, refundOf, waitingDesk } from "../tools/desk.ts";

eachStore((open) => {
  async function threeCalls(options?: DeskOptions) {
    const desk = await waitingDesk({ store: open(), script: [refundOf("A", "B", "C"), "Done."], ...options });
    return { ...desk, a: desk.requests[0]!, b: desk.requests[1]!, c: desk.requests[2]! };
  }

  test("mixed verdicts in reverse order each reach their own call, and every call has a result", async () => {
    const { a, b, c, decide, finish, effects, model } = await threeCalls();
    expect(await decide(c, { decision: "reject", note: "Not C." })).toBe("recorded");
    expect(await decide(b)).toBe("recorded");
    await finish();
    expect(effects).toEqual([]);
    expect(await decide(a)).toBe("recorded");
    await finish();
    expect(effects).toEqual([order("A"), order("B")]);
    expect(model.calls[1]!.prompt.at(-1)!.content).toMatchObject([
      { toolCallId: a.toolCallId, output: { value: { refunded: "A" } } },
      { toolCallId: b.toolCallId, output: { value: { refunded: "B" } } },
      { toolCallId: c.toolCallId, output: { value: expect.stringContaining("Not C.") } },
    ]);
  });

  test("an approved write does not run once one before it is refused", async () => {
    const { a, b, c, decide, finish, effects } = await threeCalls();
    await decide(c);
    await decide(b, { decision: "reject" });
    await decide(a);
    expect(denialCodes(await finish())).toEqual(["approval_refused", "earlier_call_failed"]);
    expect(effects).toEqual([order("A")]);
  });

  test("a refusal withdraws the requests after it", async () => {
    const { a, b, decide, finish, open: list } = await threeCalls();
    await decide(a, { decision: "reject" });
    await finish();
    expect(await list()).toEqual([]);
    expect(await decide(b)).toBe("stale");
  });

  test("siblings decided at once, by three harnesses, all run once and in order", async () => {
    const { requests, deploy, harness, runId, effects } = await threeCalls();
    const answers = await Promise.all(requests.map((request) => deploy().decide(request)));
    expect(answers).toEqual(["recorded", "recorded", "recorded"]);
    await eventually(async () => (await harness.get(runId)).status).toBe("accepted");
    expect(effects).toEqual([order("A"), order("B"), order("C")]);
  });

  test("a sibling can be decided while a write is in flight", async () => {
    const answer = deferred();
    const { a, b, c, decide, deploy, dispatched, finish, effects } = await threeCalls({
      refund: { run: () => answer.promise },
    });
    await decide(a);
    await dispatched;
    expect(await deploy().decide(b)).toBe("recorded");
    expect(await deploy().decide(c, { decision: "reject" })).toBe("recorded");
    answer.resolve();
    expect((await finish()).receipts).toHaveLength(2);
    expect(effects).toEqual([order("A"), order("B")]);
  });

  test("a transfer waits for the receipt of a write in flight", async () => {
    const answer = deferred();
    const { a, b, c, decide, dispatched, finish } = await threeCalls({ refund: { run: () => answer.promise } });
    await decide(a);
    await dispatched;
    await decide(c, { decision: "transfer", to: "fraud" });
    expect(await decide(b)).toBe("stale");
    answer.resolve();
    expect(await finish()).toMatchObject({ status: "transferred", owner: "fraud", receipts: [{ args: order("A") }] });
  });

  test("a tool that changes after its approval, while it waits its turn, does not run", async () => {
    const pings: unknown[] = [];
    const ping = (version: number) => tool({ input: z.object({}), risk: "write", version, run: () => pings.push(1) });
    const { requests, decide, finish, deploy, runId } = await waitingDesk({
      store: open(),
      script: [reply.calls(["refund", order("A")], ["ping", {}]), "Done."],
      workflow: { tools: { ping: ping(1) } },
    });
    expect(await decide(requests[1]!)).toBe("recorded");
    await finish();
    const next = deploy({ workflow: { tools: { ping: ping(2) } } });
    await next.decide(requests[0]!);
    expect(denialCodes(await next.harness.wait(runId))).toEqual(["approval_invalidated"]);
    expect(pings).toEqual([]);
  });

  test.each(["unanswered", "approved"])("a request that is %s expires on its own clock", async (state) => {
    const ping = tool({ input: z.object({}), risk: "write", approval: { expiresInMs: 1_000 }, run: () => "pong" });
    const { requests, decide, finish, clock } = await waitingDesk({
      store: open(),
      script: [reply.calls(["refund", order("A")], ["ping", {}]), "Done."],
      workflow: { tools: { ping } },
    });
    if (state === "approved") await decide(requests[1]!);
    await finish();
    await clock.advance(1_000);
    expect(await decide(requests[0]!)).toBe("recorded");
    expect(await finish()).toMatchObject({
      receipts: [{ tool: "refund" }],
      denials: [{ tool: "ping", code: "approval_expired" }],
    });
  });
});
