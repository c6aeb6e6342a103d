import type { Attempt, ModelCall } from "./attempt.ts";
import type { Verdict } from "./score.ts";
import { KINDS } from "./task.ts";

const HEADINGS = [
  "Tasks",
  "Through",
  "Right",
  "Wrong but accepted",
  "Failed",
  "Model calls",
  "Tokens in",
  "Tokens out",
];

const ROWS = [
  { label: "SDK", contestant: "sdk", verdict: "verdict" },
  { label: "SDK, then checks", contestant: "sdk", verdict: "verdictWithChecks" },
  { label: "Pawl", contestant: "pawl", verdict: "verdict" },
] as const;

function figuresOf(verdicts: (Verdict | undefined)[], calls: ModelCall[]): string[] {
  const count = (wanted: Verdict): number => verdicts.filter((verdict) => verdict === wanted).length;
  const tokens = (side: "inputTokens" | "outputTokens"): string =>
    calls.reduce((total, call) => total + call[side], 0).toLocaleString("en-US");
  const miscited = count("miscited");
  const wrong = `${count("wrong") + miscited}${miscited > 0 ? ` (${miscited})` : ""}`;
  return [count("right"), wrong, count("failed"), calls.length, tokens("inputTokens"), tokens("outputTokens")].map(
    String,
  );
}

function rowsFor(name: string, attempts: Attempt[]): string[][] {
  return ROWS.flatMap(({ label, contestant, verdict }) => {
    const own = attempts.filter((attempt) => attempt.contestant === contestant);
    const verdicts = own.map((attempt) => attempt[verdict]);
    const calls = own.flatMap((attempt) => attempt.calls);
    return own.length > 0 ? [[`${own.length} ${name}`, label, ...figuresOf(verdicts, calls)]] : [];
  });
}

/** A Markdown table, padded so that it also reads well in a terminal. */
function tableOf(rows: string[][]): string {
  const widths = HEADINGS.map((heading, at) => Math.max(heading.length, ...rows.map((row) => row[at]?.length ?? 0)));
  const line = (cells: string[]) => `| ${cells.map((cell, at) => cell.padEnd(widths[at] ?? 0)).join(" | ")} |`;
  return [HEADINGS, widths.map((width) => "-".repeat(width)), ...rows].map(line).join("\n");
}

export function reportOf(attempts: Attempt[]): string {
  const byKind = KINDS.flatMap((kind) =>
    rowsFor(
      kind,
      attempts.filter((attempt) => attempt.kind === kind),
    ),
  );
  const errors = attempts.flatMap(({ calls }) => calls.flatMap(({ error }) => error ?? []));
  return [
    tableOf([...byKind, ...rowsFor("in all", attempts)]),
    "In brackets: the wrong answers whose figures were right, and whose citations were not.",
    ...(errors.length > 0 ? [`Model calls that ended in an error: ${errors.length}. The first: ${errors[0]}`] : []),
  ].join("\n\n");
}
