import { type AnyTool, tool, workflow } from "pawl";
import { type ScriptedCall, type ScriptStep, scriptedModel } from "pawl/testing";
import { z } from "zod";
import type { LooseOptions } from "../../workflow/options.ts";

const turnsIn = ({ prompt }: ScriptedCall) => prompt.filter(({ role }) => role === "tool").length;

/** A scripted model that takes the nth step after n tool turns, and so serves any number of runs at once. */
export const byTurn = (...steps: (ScriptStep | ((call: ScriptedCall) => ScriptStep | Promise<ScriptStep>))[]) =>
  scriptedModel((call) => {
    const step = steps[Math.min(turnsIn(call), steps.length - 1)]!;
    return typeof step === "function" ? step(call) : step;
  });

/** Takes text and gives text. */
export function agent(id: string, model: LooseOptions["model"], tools?: Record<string, AnyTool>, more: object = {}) {
  return workflow({ id, input: z.string(), prompt: (text) => text, model, ...(tools && { tools }), ...more });
}

/** A refund tool, and the orders that it has paid. */
export function till(policy: object = {}) {
  const paid: string[] = [];
  const run = ({ order }: { order: string }) => `Refund ${paid.push(order)} made.`;
  return { paid, refund: tool({ input: z.object({ order: z.string() }), risk: "write", run, ...policy }) };
}

/** A call of a child whose input is text. */
export const task = (name: string, value = "Look."): [string, unknown] => [name, { value }];

export const pageOf = (n: number, bytes: number) => `Page ${n}: `.padEnd(bytes - 12, "lorem ipsum ") + `end of ${n}.`;
export const reader = (bytes = 8_192) =>
  tool({ input: z.object({ n: z.int() }), risk: "read", run: ({ n }) => pageOf(n, bytes) });
export const isSummary = ({ text }: ScriptedCall) => text.includes("Summarise it");
