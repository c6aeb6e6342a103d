import { createInspector } from "@statelyai/inspect";
import { inspectHistory, inspectRun } from "pawl/inspect";
import { expect, onTestFinished, test, vi } from "vitest";
import { createMachine } from "xstate";
import { chartEdges } from "../../machines/graph.ts";
import { STATES } from "../../run/states.ts";
import { openShop } from "./shop.ts";

function listening() {
  const sent = [];
  const states = () => sent.filter(({ type }) => type === "@xstate.snapshot").map(({ snapshot }) => snapshot.value);
  return { sent, states, inspector: createInspector({ send: (event) => void sent.push(event) }) };
}

async function startedRefund() {
  const { harness } = openShop();
  onTestFinished(() => harness.close());
  const caller = { tenant: "secret-tenant", actor: "secret-actor", correlationId: "secret-correlation" };
  const { runId } = await harness.start("support", "Refund A-1042, because secret@example.com asked.", caller);
  async function approve() {
    await harness.wait(runId);
    const [{ id, digest }] = await harness.approvals.list();
    const reviewer = { id: "secret-reviewer", roles: ["manager"], tenant: caller.tenant };
    await harness.approvals.decide(id, { decision: "approve", digest, reviewer, note: "secret note" });
    await harness.wait(runId);
  }
  return { harness, runId, approve };
}

test("a live run gives the inspector every committed state, through a wait, and nobody's text", async () => {
  const { harness, runId, approve } = await startedRefund();
  const { sent, states, inspector } = listening();
  const inspected = inspectRun(inspector, harness, runId);
  await vi.waitUntil(() => states().includes("awaitingApproval"), { timeout: 60_000 });
  expect(states()).not.toContain("accepted");
  await approve();
  await inspected;

  const history = await harness.history(runId);
  expect(states()).toEqual(history.filter(({ kind }) => kind === "transition").map(({ to }) => to));
  expect(sent.at(-1).snapshot).toMatchObject({ status: "done", value: "accepted", context: { runId } });
  // The history itself names the reviewer and the order, so passing it on whole would not do.
  expect(JSON.stringify(history)).toMatch(/A-1042[^]*secret-reviewer/);
  expect(JSON.stringify(sent)).not.toMatch(/secret|A-1042|Kettle|Look the order up/);
});

test("a stored history starts with a definition from which XState builds the whole chart", async () => {
  const { harness, runId, approve } = await startedRefund();
  await approve();
  const { sent, states, inspector } = listening();
  inspectHistory(inspector, await harness.history(runId));

  expect(sent[0]).toMatchObject({ type: "@xstate.actor", sessionId: runId, snapshot: { value: "received" } });
  const { root } = createMachine(JSON.parse(sent[0].definition));
  expect(Object.keys(root.states).sort()).toEqual([...STATES].sort());
  const edges = [root, ...Object.values(root.states)]
    .flatMap((node) => [...[...node.transitions.values()].flat(), ...(node.always ?? [])])
    .map(({ description, target, guard }) => `${description} ${target?.[0].key} ${guard as string}`);
  expect(edges.sort()).toEqual(chartEdges.map(({ id, to, guard }) => `${id} ${to} ${guard}`).sort());
  expect(states().at(-1)).toBe("accepted");
});

test("an abort ends the feed and leaves the run waiting", async () => {
  const { harness, runId } = await startedRefund();
  const controller = new AbortController();
  const inspected = inspectRun(listening().inspector, harness, runId, controller);
  await harness.wait(runId);
  controller.abort();
  await inspected;
  expect(await harness.get(runId)).toMatchObject({ status: "waiting" });
});
