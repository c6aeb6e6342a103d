// The four kinds of problem, each with the checks that its application would have. No function here is given the
// expected answer, so no check can depend on it.

import { ToolFailure } from "pawl";
import { z } from "zod";
import { numbersIn, type Problem, type TaskTool } from "./task.ts";

// The SDK sends the schema only as a response format, which a model may never see. So the instructions name every
// field, and the SDK's model knows as much about the answer as Pawl's.

const Fact = z.object({ source: z.enum(["policy", "notice"]), quote: z.string(), value: z.int() });
export type Fact = z.infer<typeof Fact>;

export function factProblem(sources: Record<Fact["source"], string>, question: string): Problem<Fact> {
  return {
    instructions:
      'Answer the question from the two sources, in JSON. "source" names the source, "quote" is its sentence that ' +
      'holds the answer, word for word, and "value" is the number asked for.',
    prompt: `policy: ${sources.policy}\nnotice: ${sources.notice}\n\n${question}`,
    output: Fact,
    citations: { sources, from: (fact) => [fact] },
    check: ({ quote, value }) => numbersIn(quote).includes(value) || `The quote does not hold the value ${value}.`,
  };
}

const Bill = z.object({ items: z.array(z.object({ quote: z.string(), amount: z.int() })), total: z.int() });
export type Bill = z.infer<typeof Bill>;

export function sumProblem(bill: string): Problem<Bill> {
  const totalLine = /^Total.*/m.exec(bill)?.[0] ?? "";
  return {
    instructions:
      'Extract the bill as JSON. "items" has an entry for each charge or discount: "quote" is its whole line, word ' +
      'for word, and "amount" is its amount. "total" is the total of the bill.',
    prompt: bill,
    output: Bill,
    citations: { sources: { bill }, from: ({ items }) => items.map(({ quote }) => ({ source: "bill", quote })) },
    check({ items, total }) {
      const unquoted = items.find(({ quote, amount }) => numbersIn(quote).at(-1) !== amount);
      if (unquoted) return `The quote "${unquoted.quote}" does not end with its amount, ${unquoted.amount}.`;
      if (items.some(({ quote }) => quote === totalLine)) return `"${totalLine}" is not an item. Leave it out.`;
      if (total !== numbersIn(totalLine).at(-1)) return `The bill does not give ${total} as its total.`;
      const sum = items.reduce((soFar, { amount }) => soFar + amount, 0);
      return sum === total || `The items add up to ${sum}, but the total is ${total}.`;
    },
  };
}

export interface Part {
  units: number;
  price: number;
}

export function lookupProblem(parts: Map<string, Part>, question: string): Problem<string> {
  const reader = (field: keyof Part, description: string): TaskTool => ({
    description,
    input: z.strictObject({ part: z.string() }),
    risk: "read",
    run({ part }) {
      const found = parts.get(String(part));
      if (!found) throw new ToolFailure("There is no part with that code.");
      return { [field]: found[field] };
    },
  });
  return {
    instructions: "You answer questions about a warehouse. Look the figure up with a tool, then state it in digits.",
    prompt: question,
    tools: {
      get_stock: reader("units", "Get the units of a part in stock"),
      get_price: reader("price", "Get the price of a part"),
    },
    check(answer, uses) {
      if (uses.length === 0) return "Nothing was looked up. Call a tool to get the figure.";
      const found = uses.flatMap(({ output }) => Object.values(output as Partial<Part>));
      return numbersIn(answer).some((figure) => found.includes(figure)) || "State the figure that the tool returned.";
    },
  };
}

export function actionProblem(orders: string[], request: string): Problem<string> {
  const writer = (description: string, input: TaskTool["input"], status: string): TaskTool => ({
    description,
    input,
    risk: "write",
    run({ order }) {
      if (!orders.includes(String(order))) throw new ToolFailure("There is no order with that code.");
      return { status };
    },
  });
  const order = z.string();
  return {
    instructions: "You work at a shop's help desk. Carry out the request with one tool call, then confirm it briefly.",
    prompt: request,
    tools: {
      refund_order: writer(
        "Refund an amount of an order",
        z.strictObject({ order, amount: z.number().positive() }),
        "refunded",
      ),
      cancel_order: writer("Cancel an order", z.strictObject({ order }), "cancelled"),
    },
    check: (_, uses) => uses.length > 0 || "Nothing has been done yet. Call a tool to carry out the request.",
  };
}
