import { createHarness, memoryStore, workflow } from "pawl";
import { expectTypeOf } from "vitest";
import { createActor, sendTo, setup } from "xstate";
import { z } from "zod";
import { type RunReply, runLogic } from "../../integrations/xstate/index.ts";

const greet = workflow({ id: "greet", input: z.string(), prompt: (name) => name });
const harness = createHarness({ workflows: [greet], store: memoryStore() });
const actor = createActor(runLogic(harness, greet), { input: { input: "Ada" } });
const approve = { type: "decide", requestId: "r", digest: "d", decision: "approve" } as const;

actor.getSnapshot().matches("awaitingApproval");
// @ts-expect-error The chart has no such state.
actor.getSnapshot().matches("waiting");
actor.send({ ...approve, reviewer: { id: "u1" } });
// @ts-expect-error The operator's view has to name the reviewer.
actor.send(approve);
createActor(runLogic(harness.as({ actor: "u1" }), greet), { input: { input: "Ada" } }).send(approve);
actor.send({ type: "complete", token: "t", error: "No." });
// @ts-expect-error A completion is one or the other.
actor.send({ type: "complete", token: "t", output: 1, error: "No." });
// @ts-expect-error It needs a message.
actor.send({ type: "steer" });
actor.on("run.replied", (reply) => {
  if (reply.to === "steer") expectTypeOf(reply.answer).toEqualTypeOf<"recorded" | "too_late" | undefined>();
});

setup({
  types: { events: {} as RunReply | { type: "stop" } },
  actors: { run: runLogic(harness, greet, { replyToParent: true }) },
}).createMachine({
  invoke: {
    id: "run",
    src: "run",
    input: { input: "Ada" },
    onSnapshot: { guard: ({ event }) => event.snapshot.matches("awaitingApproval") },
  },
  on: { stop: { actions: sendTo("run", { type: "cancel" }) } },
});
