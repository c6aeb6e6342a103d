import { tool, workflow } from "pawl";
import { reply } from "pawl/testing";
import { expect, test } from "vitest";
import { z } from "zod";
import { rig, ruling } from "./rig.ts";

const task = { id: "letter", input: z.string(), prompt: (text: string) => text };
const passing = (version: number) => ({ test: () => true, owner: "legal", version });
const look = tool({ input: z.object({}), risk: "read", run: () => "Seen" });

/** For each edge that met the guard, the version that passed. */
function versionsOf(events, code: string) {
  return events.flatMap(({ transition, kind, checks = [] }) =>
    checks
      .filter((check) => check.code === code && check.status === "passed")
      .map(({ version }) => [transition ?? kind, version]),
  );
}

test("each kind of guard that passes is named in its event, with the version that was asked", async () => {
  const flowAt = (version: number) =>
    workflow({
      ...task,
      tools: { look },
      admission: { member: passing(version) },
      requires: { known: passing(version), said: (_, { answers }) => answers.length > 0 || "To whom?" },
      inputGuards: { clean: passing(version) },
      guardrails: { before: { modest: passing(version) } },
    });
  const first = rig(flowAt(1));
  const { runId } = await first.run();
  const guardrails = { before: { shared: passing(9) } };
  const { harness } = rig(flowAt(2), [reply.call("look"), "Dear Ada"], { store: first.store, guardrails });
  await harness.answer(runId, "Ada");
  await harness.wait(runId);

  const events = await harness.history(runId);
  expect(versionsOf(events, "member")).toEqual([["admit", 1]]);
  expect(versionsOf(events, "known")).toEqual([
    ["askForInput", 1],
    ["takeFirstRoute", 2],
  ]);
  expect(versionsOf(events, "clean")).toEqual([
    ["invoke", 2],
    ["invoke", 2],
  ]);
  expect(versionsOf(events, "modest")).toEqual([
    ["screen", 2],
    ["call", 2],
  ]);
  expect(versionsOf(events, "shared")).toEqual([
    ["screen", 9],
    ["call", 9],
  ]);

  const [before, after] = [flowAt(1), flowAt(2)].map(({ definition }) => definition.policy.id);
  expect(before).not.toBe(after);
  expect(events.map(({ policy }) => policy)).toEqual(events.map(({ version }) => (version === 1 ? before : after)));
});

test("an approval names the hard checks that were run again", async () => {
  const checks = (check) => [check.policy("banned", () => true, { version: 4 }), check.review()];
  const { run, harness, request } = rig(workflow({ ...task, checks }), ["Draft"]);
  const { runId } = await run();
  const asked = await request();
  await harness.approvals.decide(asked.id, ruling(asked));
  expect(versionsOf(await harness.history(runId), "banned")).toEqual([
    ["requestReview", 4],
    ["approve", 4],
  ]);
});

test("a guard that throws is named in the event of the fault", async () => {
  const requires = { known: { test: () => Promise.reject(new Error("Away")), version: 3 } };
  const { run, harness, skipAhead } = rig(workflow({ ...task, requires }));
  expect((await harness.history((await skipAhead(run())).runId)).at(-1)).toMatchObject({
    to: "failed",
    checks: [{ code: "known", status: "errored", version: 3 }],
  });
});

test.each([
  ["the workflow", {}, "desk"],
  [
    "a check",
    { checks: (check) => [check.policy("hard", () => false, { onFail: "transfer", owner: "legal" })] },
    "legal",
  ],
  ["a route", { routes: { people: { owner: "front" } } }, "front"],
])("the event of a transfer has the owner that %s names, the decision and the due time", async (by, options, owner) => {
  const transfer = { owner: "desk", decision: "Write it.", dueInMs: 5_000 };
  const script = [by === "a check" ? "Draft" : reply.httpError(401)];
  const { run, harness } = rig(workflow({ ...task, ...options, transfer }), script);
  const { runId, dueAt } = await run();
  expect((await harness.history(runId)).at(-1).transfer).toEqual({ owner, decision: "Write it.", dueAt });
});

test("a package's provenance is recorded with its id, redacted, and goes with the payloads", async () => {
  const provenance = { index: "wiki-7", query: "Orwell for ada@example.com" };
  const flow = workflow({ ...task, context: () => ({ id: "wiki", data: "Pages", provenance }) });
  const { run, harness, store, model } = rig(flow, ["Draft"]);
  const { runId, status } = await run();
  expect(status).toBe("accepted");
  expect(model.calls[0].text).not.toContain("wiki-7");

  const loaded = (await harness.history(runId)).filter((event) => event.provenance);
  expect(loaded).toMatchObject([{ context: "wiki", provenance: { index: "wiki-7" } }]);
  expect(JSON.stringify(loaded)).not.toContain("ada@example.com");
  expect(Object.values(await harness.payloads(runId, [loaded[0].evidence.provenance]))).toEqual([provenance]);

  await store.erase(runId, "payloads");
  const kept = [await harness.history(runId), await store.load(runId), await store.events(runId, 0)];
  expect(JSON.stringify(kept)).not.toContain("Orwell");
});

test("an incomplete package's id and provenance are recorded too", async () => {
  const flow = workflow({ ...task, context: () => ({ id: "wiki", data: "", provenance: "shard 2", complete: false }) });
  const { run, harness } = rig(flow);
  const events = await harness.history((await run()).runId);
  expect(events.find(({ to }) => to === "recoverable")).toMatchObject({ context: "wiki", provenance: "shard 2" });
});
