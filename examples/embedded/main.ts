import { createHarness, memoryStore } from "pawl";
import { runLogic } from "pawl/xstate";
import { createActor, setup, toPromise } from "xstate";
import { chooseModel } from "../model.ts";
import { apology } from "./workflow.ts";

const { model, description } = await chooseModel(["We are sorry that order A-17 is three days late. It ships today."]);
console.log(`${description}\n`);

let requested = (): void => {};
const reviewRequested = new Promise<void>((resolve) => (requested = resolve));
const harness = createHarness({
  workflows: [apology],
  model,
  store: memoryStore(),
  approver: () => {
    requested();
    return "pending";
  },
});

// The application's own machine. To it, the durable run is one more actor.
const lateOrder = setup({ actors: { apology: runLogic(harness, apology) } }).createMachine({
  initial: "apologising",
  states: {
    apologising: {
      invoke: {
        src: "apology",
        input: { input: { orderId: "A-17", daysLate: 3 }, key: "late:A-17" },
        onDone: [
          {
            guard: ({ event }) => event.output.status === "accepted",
            target: "sent",
            actions: ({ event: { output } }) =>
              console.log(`Sent: ${JSON.stringify(output.status === "accepted" && output.value)}`),
          },
          { target: "escalated", actions: ({ event }) => console.log(`Escalated: ${event.output.status}`) },
        ],
      },
    },
    sent: { type: "final" },
    escalated: { type: "final" },
  },
});

let parent = createActor(lateOrder).start();
// A real model can fail, and the run then ends with nothing to review.
await Promise.race([reviewRequested, toPromise(parent)]);

if (parent.getSnapshot().status === "active") {
  const saved = JSON.stringify(parent.getPersistedSnapshot());
  parent.stop();
  console.log("The draft waits for an editor. The parent machine is persisted and stopped.");
  parent = createActor(lateOrder, { snapshot: JSON.parse(saved) }).start();
  console.log("The parent is restored, and attaches to its run again.");
}

for (const { id, digest } of await harness.approvals.list()) {
  await harness.approvals.decide(id, { digest, decision: "approve", reviewer: { id: "editor-1", roles: ["editor"] } });
}
await toPromise(parent);

for (const { runId } of await harness.runs.list()) {
  const { usage } = await harness.get(runId);
  console.log(`The parent ended in "${String(parent.getSnapshot().value)}". Model calls: ${usage.modelCalls}.`);
}
await harness.close();
