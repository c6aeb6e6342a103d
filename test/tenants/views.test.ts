import { reply } from "pawl/testing";
import { expect, test } from "vitest";
import { eachStore } from "../support/stores.ts";
import { desk } from "./setup.ts";

eachStore((open) => {
  async function waiting() {
    const { harness, flow, ran } = desk({ store: open() }, () => reply.call("orders.refund"));
    const { runId } = await harness.as({ tenant: "acme", actor: "ann" }).run(flow, "Go", { key: "k" });
    const [request] = await harness.approvals.list({ runId });
    return { harness, flow, ran, runId, request };
  }

  test("another tenant's admin finds nothing, and changes nothing", async () => {
    const { harness, flow, ran, runId, request } = await waiting();
    const history = await harness.history(runId);
    const other = harness.as({ tenant: "globex", actor: "ann", roles: ["admin", "approver"] });
    const calls = [
      () => other.get(runId),
      () => other.wait(runId),
      () => other.history(runId),
      () => other.stream(runId).next(),
      () => other.cancel(runId),
      () => other.answer(runId, "Yes"),
      () => other.reconcile(runId, { callId: "c1", happened: true }),
      () => other.erase(runId),
      () => other.run(flow, "Go", { supersedes: runId }),
    ];
    for (const call of calls) await expect(call(), String(call)).rejects.toMatchObject({ code: "run_not_found" });
    expect(await other.approvals.decide(request.id, { digest: request.digest, decision: "approve" })).toBe("not_found");
    expect([await other.runs.list({ tenant: "acme" }), await other.approvals.list({ tenant: "acme" })]).toEqual([
      [],
      [],
    ]);
    expect((await other.run(flow, "Go", { key: "k" })).runId).not.toBe(runId);
    expect([await harness.history(runId), ran]).toEqual([history, []]);
  });

  test.each([
    [{ actor: "ann" }, 1, 0],
    [{ actor: "bob" }, 0, 0],
    [{ actor: "bob", roles: ["approver"] }, 0, 1],
    [{ actor: "bob", roles: ["admin"] }, 1, 1],
    [{}, 1, 1],
  ])("within the tenant, %j sees %i runs and %i requests", async (caller, runs, requests) => {
    const view = (await waiting()).harness.as({ tenant: "acme", ...caller });
    expect([(await view.runs.list()).length, (await view.approvals.list()).length]).toEqual([runs, requests]);
  });
});

test("a missing login does not widen into the tenant's view", () => {
  expect(() => desk({}).harness.as({ tenant: "acme", actor: undefined })).toThrow("no actor");
});
