import { shortHash } from "../../base/digest.ts";
import { PawlError } from "../../base/errors.ts";
import { BY_RULE, requestIdOf } from "../../run/approval.ts";
import { isInherited, makerOf, nameOfCall } from "../../run/lineage.ts";
import { DENIALS } from "../../run/reasons.ts";
import type { Call, Ref, RunIdentity, Turn } from "../../run/record.ts";
import type { Denial, Receipt, ReceiptFacts, UnknownWrite, Write } from "../../run/result.ts";
import { isWrite } from "../../run/turn.ts";
import type { Execution, Reader } from "../execution.ts";

// A run's calls as its result tells of them: receipts, denials and unknown writes.

export function idempotencyKeyOf(run: RunIdentity, call: Call): string {
  return `pawl_${shortHash(`${makerOf(run, call).secret}call`)}_${call.id}`;
}

/** A call's arguments, for a report. One whose arguments were tampered with is still reported. */
export async function argsOf(
  { payloads }: Pick<Execution, "payloads">,
  call: Pick<Call, "args" | "input">,
): Promise<unknown> {
  try {
    return await payloads.get(call.args ?? call.input);
  } catch (error) {
    if (error instanceof PawlError && error.code === "record_corrupt") return undefined;
    throw error;
  }
}

async function writeOf(reader: Reader, call: Call): Promise<Write> {
  return {
    ...nameOfCall(reader.context.run, call),
    tool: call.tool,
    args: await argsOf(reader, call),
    idempotencyKey: idempotencyKeyOf(reader.context.run, call),
  };
}

async function approvalOf({ context, payloads }: Reader, call: Call): Promise<Partial<ReceiptFacts>> {
  const { grant } = call;
  if (grant?.request === BY_RULE) return { byRule: true };
  const signatures = [...(grant?.votes ?? []), ...(grant?.reviewer ? [grant.reviewer] : [])];
  const reviewers = await Promise.all(signatures.map(async (ref) => payloads.get<string>(ref)));
  return {
    approvalId: grant && requestIdOf(makerOf(context.run, call).id, grant.request),
    reviewer: reviewers.at(-1),
    ...(reviewers.length > 1 && { reviewers }),
  };
}

/** What a finished child has left with its parent: each of its receipts and unknown writes, as a payload. */
export interface ChildWrites {
  receipts: Ref[];
  unknownWrites: Ref[];
}

async function writesBelow<T>({ payloads }: Reader, { child }: Call, kind: keyof ChildWrites): Promise<T[]> {
  const refs = child?.writes === undefined ? [] : (await payloads.get<ChildWrites>(child.writes))[kind];
  await payloads.load(refs);
  return Promise.all(refs.map(async (ref) => payloads.get<T>(ref)));
}

export async function receiptsIn(reader: Reader, { calls }: Turn): Promise<Receipt[]> {
  const { context, payloads } = reader;
  const receiptOf = async (call: Call): Promise<Receipt> => ({
    ...(await writeOf(reader, call)),
    output: call.result && (await payloads.get(call.result)),
    at: new Date(call.settledAtMs ?? context.nowMs).toISOString(),
    ...(await approvalOf(reader, call)),
    reconciled: call.reconciled === true,
  });
  const found = calls.map(async (call) =>
    call.status === "succeeded" && isWrite(call) ? receiptOf(call) : writesBelow<Receipt>(reader, call, "receipts"),
  );
  return (await Promise.all(found)).flat();
}

export async function unknownWritesIn(reader: Reader, { calls }: Turn): Promise<UnknownWrite[]> {
  const unknownOf = async (call: Call): Promise<UnknownWrite> => ({
    ...(await writeOf(reader, call)),
    deadlineAt: new Date(call.deadlineAtMs ?? 0).toISOString(),
    error: call.result && (await reader.payloads.get<string>(call.result)),
  });
  const found = calls.map(async (call) =>
    call.status === "unknown" && isWrite(call)
      ? unknownOf(call)
      : writesBelow<UnknownWrite>(reader, call, "unknownWrites"),
  );
  return (await Promise.all(found)).flat();
}

export async function denialOf(reader: Pick<Execution, "payloads">, call: Call): Promise<Denial> {
  const code = call.denial ?? "call_abandoned";
  const detail = call.result && (await reader.payloads.get<string>(call.result));
  return {
    callId: call.id,
    tool: call.tool,
    args: await argsOf(reader, call),
    code,
    message: detail ? `${DENIALS[code]} ${detail}` : DENIALS[code],
    ...(code === "approval_refused" && detail && { note: detail }),
  };
}

export function denialsIn(reader: Reader, { calls }: Turn): Promise<Denial[]> {
  const denied = calls.filter((call) => call.status === "denied" && !isInherited(reader.context.run, call));
  return Promise.all(denied.map((call) => denialOf(reader, call)));
}
