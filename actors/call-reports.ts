import { requestIdOf } from "../contract/approval.ts";
import { shortHash } from "../contract/digest.ts";
import { PawlError } from "../contract/errors.ts";
import { DENIALS } from "../contract/reasons.ts";
import type { Call, RunIdentity, Turn } from "../contract/record.ts";
import type { Denial, Receipt, RunView, UnknownWrite, Write } from "../contract/result.ts";
import { isWrite } from "../contract/turn.ts";
import type { Job } from "./job.ts";
import type { Reader } from "./transcript.ts";

// A run's calls as its result tells of them: receipts, denials and unknown writes.

export function idempotencyKeyOf(run: RunIdentity, call: Call): string {
  return `pawl_${shortHash(`${run.salt}call`)}_${call.id}`;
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

function unknownWritesOf(reader: Reader, turns: Turn[]): Promise<UnknownWrite[]> {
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

export async function callReportsOf(
  reader: Reader,
  turns: Turn[],
): Promise<Pick<RunView, "receipts" | "denials" | "unknownWrites">> {
  if (turns.length === 0) return { receipts: [], denials: [], unknownWrites: [] };
  const denied = callsIn(turns, (call) => call.status === "denied");
  return {
    receipts: await receiptsOf(reader, turns),
    denials: await Promise.all(denied.map((call) => denialOf(reader, call))),
    unknownWrites: await unknownWritesOf(reader, turns),
  };
}
