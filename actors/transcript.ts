import { requestIdOf } from "../contract/approval.ts";
import { identityOf, shortHash } from "../contract/digest.ts";
import { PawlError } from "../contract/errors.ts";
import { toJson } from "../contract/json.ts";
import { DENIALS } from "../contract/reasons.ts";
import type { Call, Ref, RunIdentity, Turn } from "../contract/record.ts";
import type { Denial, Receipt, UnknownWrite, Write } from "../contract/result.ts";
import { isWrite } from "../contract/turn.ts";
import type { Job } from "./job.ts";

// The record holds only the latest turn. Each earlier one is a payload that the next links to, written once.

export type Reader = Pick<Job, "context" | "payloads">;

/** Oldest first. */
export async function turnsOf({ context, payloads }: Reader): Promise<Turn[]> {
  const turns: Turn[] = [];
  for (let turn = context.turn; turn; ) {
    turns.push(turn);
    if (turn.previous === undefined) break;
    if (!payloads.has(turn.previous)) await payloads.load();
    turn = await payloads.shared<Turn>(turn.previous);
  }
  const corrections = context.ruledOut?.filter(({ result }) => result !== undefined) ?? [];
  return turns.reverse().map((turn) => corrections.reduce(corrected, turn));
}

function corrected(turn: Turn, { callId, result }: { callId: string; result?: Ref }): Turn {
  if (!turn.calls.some(({ id }) => id === callId)) return turn;
  const correct = (call: Call): Call =>
    call.id === callId ? { ...call, status: "succeeded", result, reconciled: false, overruled: true } : call;
  return { ...turn, calls: turn.calls.map(correct) };
}

/** Makes room in the record for a new turn. */
export function archiveTurn({ context, payloads }: Reader): Ref | undefined {
  return context.turn && payloads.put(context.turn);
}

export function idempotencyKeyOf(run: RunIdentity, call: Call): string {
  return `pawl_${shortHash(`${run.salt}call`)}_${call.id}`;
}

export async function fingerprintOf({ context, payloads }: Reader, input: Ref): Promise<string> {
  await payloads.load([input]);
  if (!payloads.has(input)) return input;
  // Half a surrogate pair has no canonical form, so its escape is bent into that of a whole character.
  const json = JSON.stringify(toJson(await payloads.get(input))).replace(/\\ud(?=[89a-f])/g, "\\u0");
  return identityOf(JSON.parse(json), context.run.salt);
}

type Likeness = Pick<Call, "tool" | "args" | "fingerprint">;

/** The same tool with the same arguments, as proposed or as parsed. Both are hashes, so no payload is read. */
export function areTwins(a: Likeness, b: Likeness): boolean {
  return a.tool === b.tool && (a.fingerprint === b.fingerprint || (a.args !== undefined && a.args === b.args));
}

/** Whether the run has had this very outcome before. A write in between makes a read worth repeating. */
export function isRepeat(turns: Turn[], call: Call, outcome: Pick<Call, "status" | "result" | "denial">): boolean {
  const isProgress = (other: Call): boolean => other.status === "succeeded" && isWrite(other);
  const since = call.risk === "read" ? turns.findLastIndex(({ calls }) => calls.some(isProgress)) + 1 : 0;
  const isSame = (twin: Call): boolean =>
    twin.status === outcome.status && twin.denial === outcome.denial && twin.result === outcome.result;
  return turns
    .slice(since)
    .some(({ calls }) => calls.some((other) => other.id !== call.id && areTwins(other, call) && isSame(other)));
}

/** A call's arguments, for a report. One whose arguments were tampered with is still reported. */
export async function argsOf(
  { payloads }: Pick<Job, "payloads">,
  call: Pick<Call, "args" | "input">,
): Promise<unknown> {
  try {
    return await payloads.get(call.args ?? call.input);
  } catch (error) {
    if (error instanceof PawlError && error.code === "record_corrupt") return undefined;
    throw error;
  }
}

function callsIn(turns: Turn[], which: (call: Call) => boolean): Call[] {
  return turns.flatMap(({ calls }) => calls.filter(which));
}

async function writeOf(reader: Reader, call: Call): Promise<Write> {
  return {
    callId: call.id,
    tool: call.tool,
    args: await argsOf(reader, call),
    idempotencyKey: idempotencyKeyOf(reader.context.run, call),
  };
}

export function receiptsOf(reader: Reader, turns: Turn[]): Promise<Receipt[]> {
  const { context, payloads } = reader;
  const receiptOf = async (call: Call): Promise<Receipt> => ({
    ...(await writeOf(reader, call)),
    output: call.result && (await payloads.get(call.result)),
    at: new Date(call.settledAtMs ?? context.nowMs).toISOString(),
    approvalId: call.grant && requestIdOf(context.run.id, call.grant.request),
    reviewer: call.grant?.reviewer && (await payloads.get<string>(call.grant.reviewer)),
    reconciled: call.reconciled === true,
  });
  return Promise.all(callsIn(turns, (call) => call.status === "succeeded" && isWrite(call)).map(receiptOf));
}

export function unknownWritesOf(reader: Reader, turns: Turn[]): Promise<UnknownWrite[]> {
  const unknownOf = async (call: Call): Promise<UnknownWrite> => ({
    ...(await writeOf(reader, call)),
    deadlineAt: new Date(call.deadlineAtMs ?? 0).toISOString(),
    error: call.result && (await reader.payloads.get<string>(call.result)),
  });
  return Promise.all(callsIn(turns, (call) => call.status === "unknown" && isWrite(call)).map(unknownOf));
}

export async function denialOf(reader: Pick<Job, "payloads">, call: Call): Promise<Denial> {
  const code = call.denial ?? "call_abandoned";
  const detail = call.result && (await reader.payloads.get<string>(call.result));
  return {
    callId: call.id,
    tool: call.tool,
    args: await argsOf(reader, call),
    code,
    message: detail ? `${DENIALS[code]} ${detail}` : DENIALS[code],
  };
}

export function denialsOf(reader: Reader, turns: Turn[]): Promise<Denial[]> {
  return Promise.all(callsIn(turns, (call) => call.status === "denied").map((call) => denialOf(reader, call)));
}
