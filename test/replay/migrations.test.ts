import { createHarness, memoryStore, tool, workflow } from "pawl";
import { replay } from "pawl/replay";
import { reply, scriptedModel } from "pawl/testing";
import { expect, onTestFinished, test } from "vitest";
import { z } from "zod";

const tools = { send: tool({ input: z.object({}), risk: "write", approval: { role: "manager" }, run: () => "sent" }) };
const first = workflow({ id: "note", input: z.string(), prompt: (text) => text, tools });
const model = scriptedModel(({ text }) => (text === "send" ? reply.call("send", {}) : reply.httpError(401)));

test.each([
  ["throws", () => Promise.reject(new Error("No account for mia@example.org.")), "No account for [email]."],
  ["gives what can't be stored", () => ({ text: "a", later: () => {} }), ""],
])("a migration that %s stops a live run, a fork and a replay with the same words", async (_, migration, why) => {
  const store = memoryStore();
  const before = createHarness({ workflows: [first], model, store, approver: () => "pending" });
  const [live, failed] = [await before.run(first, "send"), await before.run(first, "fail")];
  const [{ id, digest }] = await before.approvals.list();

  const input = z.looseObject({ text: z.string() });
  const second = workflow({
    id: "note",
    version: 2,
    input,
    prompt: ({ text }) => text,
    tools,
    migrations: { 1: migration },
  });
  const after = createHarness({ workflows: [second], model, store });
  for (const harness of [before, after]) onTestFinished(() => harness.close());
  const reviewer = { id: "mo", roles: ["manager"] };
  const tries = [
    [live, "the run is parked and whole.", () => after.approvals.decide(id, { digest, decision: "approve", reviewer })],
    [failed, "No fork was made.", () => after.fork(failed.runId)],
    [failed, "It can't be replayed under that version.", () => replay(after, failed.runId)],
  ] as const;

  for (const [{ runId }, ending, attempt] of tries) {
    const error: any = await attempt().catch((thrown) => thrown);
    expect(error.code).toBe("unknown_workflow");
    expect(error.message).toContain(`Run ${runId} could not be migrated to version 2: ${why}`);
    expect(error.message).toContain(ending);
  }
});
