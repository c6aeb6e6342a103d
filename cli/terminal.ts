import { createInterface } from "node:readline";
import { note } from "./output.ts";

export const canAsk = (): boolean => process.stdin.isTTY && process.stderr.isTTY;

/** What the person types, or undefined after an interrupt or the end of input. `question` must be Pawl's own text. */
export async function ask(question: string): Promise<string | undefined> {
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  const answer = await new Promise<string | undefined>((resolve) =>
    terminal.once("close", () => resolve(undefined)).question(question, resolve),
  );
  terminal.close();
  if (answer === undefined) note("");
  return answer;
}

/** Anything but a yes is a no. */
export async function agrees(question: string): Promise<boolean> {
  return /^y(es)?$/i.test((await ask(`${question} [y/N] `))?.trim() ?? "");
}
