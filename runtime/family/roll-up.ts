import type { RunView, Wait } from "../../run/result.ts";
import { numberInTree } from "./questions.ts";

// A run as its caller sees it takes in its descendants: what they wrote, and what they wait for.

/** A call's id is unique only in its own run. */
export function seenFromAbove({
  runId,
  receipts,
  unknownWrites,
}: RunView): Pick<RunView, "receipts" | "unknownWrites"> {
  const named = <Write extends { runId?: string; callId: string }>(write: Write): Write =>
    write.runId === undefined ? { ...write, runId, callId: `${runId}:${write.callId}` } : write;
  return { receipts: receipts.map(named), unknownWrites: unknownWrites.map(named) };
}

const MOST_PRESSING_FIRST: Wait["on"][] = ["approval", "clarification", "reconciliation", "completion"];

/** One wait for a run and its children, all of which wait. */
export function jointWait(own: Wait, children: (RunView & Wait)[]): Wait {
  const below = children.map((child): Wait => {
    if (child.on !== "clarification") return { status: "waiting", on: child.on, expiresAt: child.expiresAt } as Wait;
    const { status, on, expiresAt, question, options, askedBy = child.runId } = child;
    const questionNumber = child.askedBy ? child.questionNumber : numberInTree(askedBy, child.questionNumber);
    return { status, on, expiresAt, question, questionNumber, options, askedBy };
  });
  const all = [own, ...children];
  const [first = own] = [own, ...below].sort(
    (a, b) => MOST_PRESSING_FIRST.indexOf(a.on) - MOST_PRESSING_FIRST.indexOf(b.on),
  );
  const pending = all.flatMap((wait) => wait.pending ?? []);
  return {
    ...first,
    expiresAt: all.map(({ expiresAt }) => expiresAt).sort()[0] ?? own.expiresAt,
    ...(first.on === "approval" && {
      approvalIds: all.flatMap((wait) => (wait.on === "approval" ? wait.approvalIds : [])),
    }),
    ...((first.on === "completion" || pending.length > 0) && { pending }),
  } as Wait;
}
