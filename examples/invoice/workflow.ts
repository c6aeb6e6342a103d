import { workflow } from "pawl";
import { z } from "zod";

const REVIEW_FROM_CENTS = 500_000;

const Header = z.object({ number: z.string(), totalCents: z.int() });
export type Header = z.infer<typeof Header>;

const Invoice = Header.extend({
  vendor: z.string(),
  currency: z.enum(["EUR", "GBP", "USD"]),
  totalQuote: z.string().describe("The row that states the total, word for word"),
  lines: z.array(
    z.object({
      description: z.string(),
      cents: z.int().describe("Negative for a discount"),
      quote: z.string().describe("The row that this comes from, word for word"),
    }),
  ),
});
export type Invoice = z.infer<typeof Invoice>;

/** The amount with which a row ends: 1,240.00 is 124000. */
export function centsIn(row: string): number | undefined {
  const amount = /(?:^|\s)(-?\d[\d,]*\.\d\d)$/.exec(row.trim())?.[1];
  return amount === undefined ? undefined : Number(amount.replace(/[,.]/g, ""));
}

const rowsOf = ({ lines, totalCents, totalQuote }: Invoice) => [...lines, { cents: totalCents, quote: totalQuote }];

// A check passes by returning true. A string tells the model, or the reviewer, what is wrong.

function amountsAreQuoted(invoice: Invoice): true | string {
  const wrong = rowsOf(invoice).find(({ cents, quote }) => centsIn(quote) !== cents);
  if (!wrong) return true;
  const quoted = centsIn(wrong.quote);
  return quoted === undefined
    ? `"${wrong.quote}" does not end with an amount. Quote the whole row, with its amount.`
    : `The amount that ends "${wrong.quote}" is ${quoted} cents, not ${wrong.cents}.`;
}

function linesAddUp({ lines, totalCents }: Invoice): true | string {
  const sum = lines.reduce((total, line) => total + line.cents, 0);
  return sum === totalCents || `The lines add up to ${sum} cents, but the total is ${totalCents}.`;
}

function isSmall({ totalCents }: Header): true | string {
  return totalCents < REVIEW_FROM_CENTS || "A controller has to see any invoice of 5,000.00 or more.";
}

export const invoice = workflow({
  id: "invoice",
  input: z.string().min(1),
  output: Invoice,
  instructions: "Extract the invoice. Give amounts in cents, and quote the whole row that each one comes from.",
  prompt: (text) => text,
  checks: (check) => [
    check.citations({
      from: (found) => rowsOf(found).map(({ quote }) => ({ source: "invoice", quote })),
      sources: (text) => ({ invoice: text }),
    }),
    check.referential("amount_not_quoted", amountsAreQuoted),
    check.constraint("total_mismatch", linesAddUp),
    check.policy("large_amount", isSmall, { onFail: "review" }),
  ],
  approval: { role: "controller" },
  // When no repair helps, plain code reads what it can. The result is "degraded", and never passes for "accepted".
  fallback: {
    label: "header_only",
    lost: ["vendor", "currency", "lines"],
    notice: "Only the number and the total could be read. Enter the rest by hand.",
    output: Header,
    checks: (check) => [check.policy("large_amount", isSmall, { onFail: "review" })],
    run: ({ input }) => ({
      number: /^Invoice no\. (\S+)/m.exec(input)?.[1],
      totalCents: centsIn(/^Total due.*/m.exec(input)?.[0] ?? ""),
    }),
  },
  budget: { modelCalls: 3 },
});
