import { isDeepStrictEqual } from "node:util";
import type { ControlEvent, Harness, RunView } from "pawl";
import type { Case } from "./cases.ts";
import { countedCalls, SPENDERS } from "./commit-oracle.ts";
import type { Process } from "./process.ts";
import type { Answer } from "./workflows.ts";
import type { World } from "./world.ts";

// Holds each ended run, as the public API reports it, against what the outside saw.

/** Whatever the store did to it, such a process may have lost nothing that it learnt. */
export const isAlive = ({ isDead }: Process): boolean => !isDead;

type Used = Record<"modelCalls" | "toolCalls" | "outputTokens", number>;

function ownUsage({ events, attempts }: Case, history: ControlEvent[]): Used {
  const late = history.filter(({ kind, usage }) => kind === "ignored" && usage);
  const outputTokens = [...attempts].reduce(
    (sum, [id, { committed }]) =>
      sum + ((committed ?? late.find(({ attempt }) => attempt?.id === id)?.usage)?.outputTokens ?? 0),
    0,
  );
  return { modelCalls: countedCalls(events), toolCalls: events.filter(SPENDERS.toolCalls).length, outputTokens };
}

/** Checks the run and its descendants, and gives what they used together. */
export async function checkEnding(world: World, harness: Harness, subject: Case): Promise<Used> {
  const { key, runId, events } = subject;
  const below: Used[] = [];
  for (const child of subject.children) below.push(await checkEnding(world, harness, child));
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
  const own = ownUsage(subject, history);
  for (const line of ["modelCalls", "toolCalls", "outputTokens"] as const) {
    const used = below.reduce((sum, child) => sum + child[line], own[line]);
    world.check("G9", result.usage[line] === used, `${key} reports ${result.usage[line]} ${line}, and used ${used}`);
    own[line] = used;
  }
  if ("reason" in result)
    world.check("G10", !result.reason.message.includes("@"), `${key}: its reason holds an address`);
  checkValue(world, subject, result);
  for (const writer of subject.family) checkWrites(world, subject, writer, result, history);
  const isOfFamily = ({ runId: writer = runId }) => subject.family.some((each) => each.runId === writer);
  world.check("G8", result.receipts.every(isOfFamily), `${key} has a receipt from another tree`);
  const named = new Set(result.receipts.map(({ callId }) => callId));
  world.check("G8", named.size === result.receipts.length, `${key} has one receipt twice`);
  return own;
}

function checkValue(world: World, subject: Case, result: RunView): void {
  const { key, workflow } = subject;
  world.check("G6", "value" in result === (result.status === "accepted"), `${key} is ${result.status} and has a value`);
  if (result.status !== "accepted" && result.status !== "degraded") return;
  const value = (result.status === "accepted" ? result.value : result.partial) as Answer;
  const standIn = subject.children.find(({ isFallback }) => isFallback);
  const lent = standIn?.state === "accepted" ? standIn.answers.get(value.serial) : undefined;
  const known = lent ? { ...lent, source: "fallback" } : subject.answers.get(value.serial);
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
  const hasWritten = source === "fallback" && result.receipts.some(({ runId }) => !runId || runId !== standIn?.runId);
  world.check("G6", !hasWritten, `${key} fell back after a write, which its fallback does not allow`);
}

/** `result` and `history` are those of `subject`, which is the writer or a run above it. */
function checkWrites(world: World, subject: Case, writer: Case, result: RunView, history: ControlEvent[]): void {
  const ofWriter = <Write extends { runId?: string; callId: string }>(writes: Write[]): Write[] =>
    writes
      .filter(({ runId = subject.runId }) => runId === writer.runId)
      .map((write) => ({ ...write, callId: write.callId.replace(`${writer.runId}:`, "") }));
  const [receipts, unknownWrites] = [ofWriter(result.receipts), ofWriter(result.unknownWrites)];
  for (const { callId, args, idempotencyKey } of receipts) {
    const write = writer.writes.get(callId);
    const isTrue = write?.happened && write.key === idempotencyKey && isDeepStrictEqual(write.args, args);
    world.check("G8", isTrue, `${subject.key} has a receipt for ${callId}, which did not happen so`);
  }
  for (const [callId, { happened, told }] of writer.writes) {
    if (!happened || receipts.some((receipt) => receipt.callId === callId)) continue;
    const isListed = unknownWrites.some((write) => write.callId === callId);
    world.check(
      "G8",
      isListed || writer.ruledOutEarly.has(callId),
      `${subject.key} is silent about ${callId} of ${writer.key}, which happened`,
    );
    if (writer !== subject) continue;
    const isNoted = history.some(
      ({ trigger, call }) => trigger === "receipt.arrived" && (call?.id ?? callId) === callId,
    );
    world.check("G8", isNoted || !told.some(isAlive), `${subject.key} lost the late receipt of ${callId}`);
  }
}
