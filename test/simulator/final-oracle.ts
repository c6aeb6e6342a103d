import { isDeepStrictEqual } from "node:util";
import type { ControlEvent, Harness, RunView } from "pawl";
import type { Case } from "./cases.ts";
import { countedCalls } from "./commit-oracle.ts";
import type { Process } from "./process.ts";
import type { Answer } from "./workflows.ts";
import type { World } from "./world.ts";

// Holds each ended run, as the public API reports it, against what the outside saw.

/** Whatever the store did to it, such a process may have lost nothing that it learnt. */
export const isAlive = ({ isDead }: Process): boolean => !isDead;

export async function checkEnding(world: World, harness: Harness, subject: Case): Promise<void> {
  const { key, runId, events } = subject;
  const result = await harness.get(runId);
  const history = await harness.history(runId);
  world.count(`ended ${result.status}`);
  world.check("G3", result.status === subject.state, `${key} ended ${subject.state}, and is reported ${result.status}`);
  const kept = history.filter(({ kind }) => kind !== "ignored");
  const isSame =
    kept.length === events.length &&
    kept.every(({ id, transition }, at) => id === events[at]?.id && transition === events[at].transition);
  world.check("G3", isSame, `${key}: its history is not what was committed`);
  world.check("G7", (await harness.approvals.list({ runId })).length === 0, `${key} left a request open`);
  world.check("G9", result.usage.modelCalls === countedCalls(events), `${key} miscounts its model calls`);
  const late = history.filter(({ kind, usage }) => kind === "ignored" && usage);
  const tokens = [...subject.attempts].reduce(
    (sum, [id, { committed }]) =>
      sum + ((committed ?? late.find(({ attempt }) => attempt?.id === id)?.usage)?.outputTokens ?? 0),
    0,
  );
  world.check("G9", result.usage.outputTokens === tokens, `${key} miscounts its tokens`);
  if ("reason" in result)
    world.check("G10", !result.reason.message.includes("@"), `${key}: its reason holds an address`);
  checkValue(world, subject, result);
  checkWrites(world, subject, result, history);
}

function checkValue(world: World, subject: Case, result: RunView): void {
  const { key, workflow } = subject;
  world.check("G6", "value" in result === (result.status === "accepted"), `${key} is ${result.status} and has a value`);
  if (result.status !== "accepted" && result.status !== "degraded") return;
  const value = (result.status === "accepted" ? result.value : result.partial) as Answer;
  const known = subject.answers.get(value.serial);
  if (!known || known.quality !== value.quality)
    return world.check("G5", false, `${key} gave an answer that nobody made`);
  const approvedAs = [...subject.winners.values()]
    .filter(({ decision, saw }) => decision === "approve" && isDeepStrictEqual(saw.candidate, value))
    .map(({ saw }) => saw.kind);
  const { quality, source } = known;
  world.check(
    "G5",
    !["forbidden", "throws", "hangs", "foreign"].includes(quality),
    `${key} let through an answer that ${quality}`,
  );
  world.check("G7", quality !== "large" || approvedAs.length > 0, `${key} skipped a review`);
  if (result.status === "accepted") {
    const hasGivenUp = subject.events.some(
      ({ transition }) => transition === "fallBack" || transition === "requestWaiver",
    );
    world.check("G6", source === "model" && !hasGivenUp, `${key} is accepted, off its normal path`);
    world.check("G6", quality === "good" || quality === "large", `${key} accepted an answer that is ${quality}`);
    world.check("G5", workflow !== "triage" || known.isJudgedWell, `${key} was accepted without its judge`);
    return;
  }
  world.check(
    "G6",
    result.label === (source === "model" ? "waived" : "canned") && result.notice,
    `${key} has the wrong label`,
  );
  world.check("G7", source !== "model" || approvedAs.includes("waiver"), `${key} was waived by nobody`);
  const hasWritten = source === "fallback" && result.receipts.length > 0;
  world.check("G6", !hasWritten, `${key} fell back after a write, which its fallback does not allow`);
}

function checkWrites(world: World, subject: Case, { receipts, unknownWrites }: RunView, history: ControlEvent[]): void {
  for (const { callId, args, idempotencyKey } of receipts) {
    const write = subject.writes.get(callId);
    const isTrue = write?.happened && write.key === idempotencyKey && isDeepStrictEqual(write.args, args);
    world.check("G8", isTrue, `${subject.key} has a receipt for ${callId}, which did not happen so`);
  }
  for (const [callId, { happened, told }] of subject.writes) {
    if (!happened || receipts.some((receipt) => receipt.callId === callId)) continue;
    const isListed = unknownWrites.some((write) => write.callId === callId);
    world.check(
      "G8",
      isListed || subject.ruledOutEarly.has(callId),
      `${subject.key} is silent about ${callId}, which happened`,
    );
    const isNoted = history.some(
      ({ trigger, call }) => trigger === "receipt.arrived" && (call?.id ?? callId) === callId,
    );
    world.check("G8", isNoted || !told.some(isAlive), `${subject.key} lost the late receipt of ${callId}`);
  }
}
