import { reply, type ScriptedCall, type ScriptStep } from "pawl/testing";
import { centsIn } from "./workflow.ts";

/**
 * Stands in for a model when none is configured, and makes two of a model's mistakes on purpose: it overlooks a
 * discount until it is asked for a repair, and it makes up the digits that it can't read.
 */
export function script({ prompt, text }: ScriptedCall): ScriptStep {
  const isRepair = prompt.some(({ role }) => role === "assistant");
  const rows = (text.match(/^\S.* {2}-?[\d,#]+\.[\d#]{2} *$/gm) ?? []).map((row) => row.replaceAll("#", "0"));
  const items = rows.map((row) => ({
    description: row.split("  ")[0],
    cents: centsIn(row) ?? 0,
    quote: row.replace(/ +/g, " "),
  }));
  const total = items.pop();
  return reply.json({
    vendor: /^(.+)\s+Invoice no\./m.exec(text)?.[1],
    number: /^Invoice no\. (\S+)/m.exec(text)?.[1],
    currency: /\((\w{3})\)/.exec(total?.quote ?? "")?.[1],
    totalCents: total?.cents,
    totalQuote: total?.quote,
    lines: items.filter(({ cents }) => isRepair || cents >= 0),
  });
}
