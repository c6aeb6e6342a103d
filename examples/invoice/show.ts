import { styleText } from "node:util";
import type { ControlEvent, Result } from "pawl";
import type { Header, Invoice } from "./workflow.ts";

type Style = Parameters<typeof styleText>[0];

/** A model's words may hold control characters, which a terminal would obey. */
const paint = (style: Style, text: string): string =>
  styleText(style, text.replace(/[\p{Cc}\p{Bidi_Control}]/gu, " "), { stream: process.stdout });

const money = (cents: number): string => (cents / 100).toLocaleString("en-US", { minimumFractionDigits: 2 });

/** The steps worth a word, read from the events that were stored with each decision. */
function stepsOf({ transition, to, reason, checks, approvals }: ControlEvent): string[] {
  if (to === "invoking") return [paint("cyan", "model")];
  if (to === "recoverable") return [paint("red", `✗ ${reason}`)];
  if (transition === "repair" || transition === "replay") return [paint("yellow", transition)];
  if (to === "fallingBack") return [paint("yellow", "fallback")];
  if (approvals?.[0]?.decision === "approve") return [paint("green", "✓ approved")];
  if (!checks) return [];
  const flagged = checks.find(({ status }) => status !== "passed");
  return [flagged ? paint("magenta", `${flagged.onFail}: ${flagged.code}`) : paint("green", "✓ checks")];
}

/** One line for each model call, and what came of it. */
function pathOf(events: ControlEvent[]): string[] {
  const attempts: string[][] = [];
  for (const event of events) {
    if (event.to === "invoking") attempts.push([]);
    attempts.at(-1)?.push(...stepsOf(event));
  }
  return attempts.map((steps) => steps.join(" → "));
}

function describeEnding(result: Result<Invoice, Header>): string[] {
  if (result.status === "accepted") {
    const { number, vendor, totalCents, currency, lines } = result.value;
    const summary = `${number}, ${vendor}: ${money(totalCents)} ${currency} in ${lines.length} cited lines`;
    return [`${paint("green", "accepted")}  ${paint("reset", summary)}`];
  }
  if (result.status === "degraded") {
    const summary = `${result.partial.number}: ${money(result.partial.totalCents)}`;
    return [`${paint("yellow", "degraded")}  ${paint("reset", summary)}`, `          ${result.notice}`];
  }
  const why = result.status === "waiting" ? `on ${result.on}` : result.reason.message;
  return [`${paint("red", result.status)}  ${paint("reset", why)}`];
}

export function show(file: string, result: Result<Invoice, Header>, events: ControlEvent[]): void {
  const { inputTokens, outputTokens } = result.usage;
  console.log(`${paint("bold", file)}  ${paint("dim", `${result.runId} · ${inputTokens + outputTokens} tokens`)}`);
  for (const line of [...pathOf(events), ...describeEnding(result)]) console.log(`  ${line}`);
  console.log();
}
