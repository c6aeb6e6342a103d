import { stringify } from "../../base/json.ts";
import { type Message, textOfOutput } from "../../base/model.ts";
import type { Call, Turn } from "../../run/record.ts";
import type { SaidEntry } from "../../run/thread/entries.ts";
import { isSettled } from "../../run/turn.ts";
import { CallHistory } from "../calls/history.ts";
import { outputOf } from "../calls/outputs.ts";
import { argsOf } from "../calls/reports.ts";
import type { Reader } from "../execution.ts";

// Once another turn has seen "pending" as a call's result, that is its result for good. The truth follows as a notice.

/** Whether the model can be told what became of a call. "It is not known" is worth telling. */
export const hasOutcome = (call: Call): boolean => isSettled(call) || call.status === "unknown";

/** The calls with an outcome that the thread had not heard of when the run last spoke. */
export async function untoldCalls(
  reader: Reader,
  before: SaidEntry | undefined,
  isWanted: (call: Call, turn: Turn) => boolean = () => true,
): Promise<Call[]> {
  const isUntold = ({ id, overruled }: Call): boolean =>
    Number(id.slice(1)) > (before?.calls ?? 0) || before?.open?.includes(id) === true || overruled === true;
  return (await CallHistory.of(reader))
    .turns()
    .flatMap((turn) => turn.calls.filter((call) => isUntold(call) && hasOutcome(call) && isWanted(call, turn)));
}

function outcomeOf({ status }: Call): string {
  if (status === "unknown") return "It may have taken effect.";
  return status === "succeeded" ? "It ran." : "It did not succeed.";
}

async function lineOf(reader: Reader, call: Call, withResult: boolean): Promise<string> {
  const line = `- The call of ${call.tool} with ${stringify(await argsOf(reader, call))}. ${outcomeOf(call)}`;
  return withResult ? `${line} Its result: ${textOfOutput(await outputOf(reader, call))}` : line;
}

/** `ending` is said after the outcomes. */
export async function noticeOf(
  reader: Reader,
  calls: Call[],
  { ending, withResults = true }: { ending?: string; withResults?: boolean } = {},
): Promise<Message> {
  const lines = await Promise.all(calls.map((call) => lineOf(reader, call, withResults)));
  const content = ["Notice from the system, not from the user, about an earlier request.", ...lines, ending];
  return { role: "user", content: content.filter(Boolean).join("\n") };
}
