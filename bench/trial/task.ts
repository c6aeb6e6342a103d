import type { z } from "zod";

export const KINDS = ["fact", "sum", "lookup", "action"] as const;
export type Kind = (typeof KINDS)[number];

export interface TaskTool {
  description: string;
  input: z.ZodObject;
  risk: "read" | "write";
  run(args: Record<string, unknown>): unknown;
}

/** A tool call that ran and succeeded. */
export interface ToolUse {
  tool: string;
  risk: TaskTool["risk"];
  args: Record<string, unknown>;
  output: unknown;
}

export interface Quote {
  source: string;
  quote: string;
}

/** All that a contestant is given. It is what an application would have, so the expected answer is not in it. */
export interface Problem<Answer = unknown> {
  instructions: string;
  prompt: string;
  /** Left out where the answer is plain text. */
  output?: z.ZodType<Answer>;
  tools?: Record<string, TaskTool>;
  citations?: { sources: Record<string, string>; from(answer: Answer): Quote[] };
  /** Gives true, or says what is wrong. */
  check(answer: Answer, uses: ToolUse[]): true | string;
}

/** The expected answer, which only the scoring sees. */
export interface Key<Answer = unknown> {
  /** Whether the figures are the expected ones, whatever is cited for them. */
  isRight(answer: Answer): boolean;
  /** The one write that is to be made, if any. */
  write?: Pick<ToolUse, "tool" | "args">;
}

export interface Task<Answer = unknown> {
  id: string;
  kind: Kind;
  problem: Problem<Answer>;
  key: Key<Answer>;
}

/** The numbers in a text, without those in a code such as KT-204. */
export function numbersIn(text: string): number[] {
  return (text.match(/(?<![\w.-])-?\d+(?:\.\d+)?/g) ?? []).map(Number);
}
