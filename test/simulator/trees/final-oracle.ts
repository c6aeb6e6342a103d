import type { Harness } from "pawl";
import type { Case } from "../cases.ts";
import type { World } from "../world.ts";
import { checkSpending } from "./tree-oracle.ts";

// What is left to check of a tree once all its runs have ended. Usage and receipts are checked as any run's are.

interface Node {
  runId: string;
  state: string | undefined;
  children: Node[];
}

const shapeOf = ({ runId, state, children }: Node): string =>
  `${runId} ${state} (${children.map(shapeOf).sort().join()})`;

export async function checkTreeEnding(world: World, harness: Harness, subject: Case): Promise<void> {
  const { key, runId, events, children, steers, jobs } = subject;
  checkSpending(world, subject);
  const started = events.filter(({ call }) => call?.child && call.status === "pending").length;
  world.check("tree", started === children.length, `${key} has ${children.length} children for ${started} calls`);
  if (!subject.parent)
    world.check("tree", shapeOf(await harness.tree(runId)) === shapeOf(subject), `${key} reports another tree`);

  for (const [text, answer] of steers) {
    const isSeen = subject.lastAnswered?.steers?.includes(text) === true;
    const isOwed = answer === "recorded" && subject.state === "accepted";
    world.check("steering", isSeen || !isOwed, `${key} was accepted without its model having seen ${text}`);
  }
  if (jobs.size === 0) return;
  // A history has the audit copies of arguments and outputs, which the stored events only refer to.
  const history = await harness.history(runId);
  world.checkNoToken(JSON.stringify(history), `the history of ${key}`);
  for (const [callId, { answers, isCommitted }] of jobs) {
    if (!subject.writes.get(callId)?.happened || answers.length === 0 || isCommitted) continue;
    const isKept = history.some(({ call }) => call?.id === callId && call.status === "succeeded");
    world.check("G8", isKept, `${key} lost the late completion of ${callId}`);
  }
}
