import { createHarness, memoryStore, type Store, workflow } from "pawl";
import { faultyStore, manualClock, reply, scriptedModel } from "pawl/testing";
import { expect, onTestFinished, test } from "vitest";
import { z } from "zod";

const note = workflow({ id: "note", input: z.string(), prompt: (text) => text });

/** A process takes a run over, and goes on to its next model call before the store has confirmed the takeover. */
async function overtakenByItself() {
  const [store, clock] = [memoryStore(), manualClock()];
  const doomed = faultyStore(store);
  const dying = scriptedModel(() => (doomed.kill(), reply.hang()));
  const { runId } = await createHarness({ workflows: [note], model: dying, store: doomed, clock }).start(note, "Go.");
  await doomed.killed;
  await clock.advance({ seconds: 16 });

  let confirm = (): void => {};
  let answer: (text: string) => void = () => {};
  let commits = 0;
  const slow: Store = {
    ...store,
    async commit(commit) {
      const outcome = await store.commit(commit);
      if (++commits === 1) await new Promise<void>((resolve) => (confirm = resolve));
      return outcome;
    },
  };
  const model = scriptedModel(() => new Promise<string>((resolve) => (answer = resolve)));
  const harness = createHarness({ workflows: [note], model, store: slow, clock });
  onTestFinished(() => (answer("Done."), harness.close()));

  const takingOver = harness.wait(runId);
  await clock.advance({ seconds: 5 });
  void Promise.allSettled([takingOver, harness.wait(runId)]);
  await clock.advance(0);
  expect(model.calls).toHaveLength(1);
  confirm();
  await clock.advance(0);
  return { harness, runId, answer, signal: model.calls[0]!.options.abortSignal! };
}

test("a commit that is confirmed late does not stop the work that followed from it", async () => {
  const { harness, runId, answer, signal } = await overtakenByItself();
  expect(signal.aborted).toBe(false);
  answer("Done.");
  expect(await harness.wait(runId)).toMatchObject({ status: "accepted", usage: { modelCalls: 2 } });
});

test("a cancellation still stops that work at once", async () => {
  const { harness, runId, signal } = await overtakenByItself();
  const before = signal.aborted;
  await harness.cancel(runId);
  expect([before, signal.aborted]).toEqual([false, true]);
});
