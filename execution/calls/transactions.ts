import { PawlError } from "../../base/errors.ts";
import type { Transaction, TransactionEnd } from "../../run/transactions.ts";
import type { CallOutcome } from "../../run/events.ts";
import type { Call, Ref } from "../../run/record.ts";
import type { Payloads } from "../../run/stored/payloads.ts";
import type { LeasedExecution } from "../execution.ts";
import { keepError } from "../user-code.ts";

// A transactional call's outcome is stored twice: in its own transaction, and then in the run. A worker that finds the
// first without the second copies it over, so the receipt has the payloads' whole text.

type Work = (tx: Transaction) => Promise<CallOutcome>;
type Receipt = Pick<CallOutcome, "status"> & { result?: string; shown?: string };

/** How long one try to close a call waits for a transaction that is still open. */
const CLOSING_MS = 10_000;

async function receiptOf(payloads: Payloads, { status, result, shown }: CallOutcome): Promise<string> {
  const textOf = async (ref: Ref | undefined): Promise<string | undefined> => ref && payloads.text(ref);
  return JSON.stringify({ status, result: await textOf(result), shown: await textOf(shown) } satisfies Receipt);
}

function outcomeOf(payloads: Payloads, callId: string, end: TransactionEnd): CallOutcome {
  if ("error" in end) throw end.error;
  const { status, result, shown } = JSON.parse(end.receipt) as Receipt;
  return { callId, status, result: result && payloads.putText(result), shown: shown && payloads.putText(shown) };
}

async function send(
  { services: { transactions }, context, holder, payloads }: LeasedExecution,
  callId: string,
  limits: { timeoutMs: number; signal: AbortSignal },
  work: Work,
): Promise<TransactionEnd> {
  const runId = context.run.id;
  if (!transactions)
    throw new PawlError("store_unsafe", `Run ${runId} has a transactional call, and this store can't carry it on.`);
  return transactions.run({ runId, callId, holder, ...limits }, async (tx) => receiptOf(payloads, await work(tx)));
}

/** The outcome of `work`, or of an earlier dispatch that has committed. What it throws has been rolled back. */
export function inTransaction(
  execution: LeasedExecution,
  { id: callId, timeoutMs = 0 }: Call,
  signal: AbortSignal,
  work: Work,
): Promise<CallOutcome> {
  return send(execution, callId, { timeoutMs, signal }, work).then(
    (end) => outcomeOf(execution.payloads, callId, end),
    (error: unknown) => ({ callId, status: "unknown", result: keepError(execution, error) }),
  );
}

/**
 * Settles a call without running its tool. Either an earlier dispatch has committed, and that is the outcome, or the
 * call gets a receipt for its failure, after which none can. Only a worker that has lost the run is left not knowing.
 */
export function closeCall(execution: LeasedExecution, { id: callId }: Call, why: string): Promise<CallOutcome> {
  const { payloads, services } = execution;
  const fail: Work = async () => ({ callId, status: "failed", result: payloads.put(why) });
  return execution.insist(async () => {
    if (!(await execution.confirmLease())) return { callId, status: "unknown" };
    const overdue = new AbortController();
    const cancel = services.clock.after(CLOSING_MS, () =>
      overdue.abort(new Error(`an earlier transaction of run ${execution.context.run.id} is still open`)),
    );
    const end = await send(execution, callId, { timeoutMs: CLOSING_MS, signal: overdue.signal }, fail).finally(cancel);
    return outcomeOf(payloads, callId, end);
  });
}
