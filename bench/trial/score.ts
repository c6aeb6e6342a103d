import { isDeepStrictEqual } from "node:util";
import type { Ending } from "./contestants.ts";
import type { Problem, Task, ToolUse } from "./task.ts";

/** "miscited" is a wrong answer too: its figures are right, but its quotes are made up or don't hold them. */
export type Verdict = "right" | "miscited" | "wrong" | "failed";

const squeezed = (text: string): string => text.replace(/\s+/g, " ").trim();

// Written apart from Pawl's own citation check, so that a fault there would show as a wrong answer.
function passesChecks({ citations, check }: Problem, answer: unknown, uses: ToolUse[]): boolean {
  const areQuotesReal = citations
    ?.from(answer)
    .every(({ source, quote }) => quote.trim() && squeezed(citations.sources[source] ?? "").includes(squeezed(quote)));
  return areQuotesReal !== false && check(answer, uses) === true;
}

export function verdictOf({ problem, key }: Task, ending: Ending, uses: ToolUse[]): Verdict {
  const writes = uses.filter(({ risk }) => risk === "write").map(({ tool, args }) => ({ tool, args }));
  const areWritesRight = isDeepStrictEqual(writes, key.write ? [key.write] : []);
  // A wrong or repeated write has done its harm, even if the run then admits that it failed.
  if (writes.length > 0 && !areWritesRight) return "wrong";
  if (!ending.accepted) return "failed";
  if (!areWritesRight || !key.isRight(ending.answer)) return "wrong";
  return problem.citations && !passesChecks(problem, ending.answer, uses) ? "miscited" : "right";
}

/** How the SDK's call would have ended if its caller had run the same checks afterwards, with no second attempt. */
export function checkedAfterwards(problem: Problem, ending: Ending, uses: ToolUse[]): Ending {
  if (!ending.accepted || passesChecks(problem, ending.answer, uses)) return ending;
  return { accepted: false, reason: "a check failed" };
}
