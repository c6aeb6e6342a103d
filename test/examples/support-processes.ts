import { execFile } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { onTestFinished } from "vitest";
import { MODEL_VARIABLES } from "../../examples/model.ts";

export function scratchFile(name: string): string {
  const folder = mkdtempSync(join(tmpdir(), "pawl-example-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return join(folder, name);
}

/** Runs a file of this repository in a process of its own, with no provider's key, and gives what it printed. */
export async function runScript(path: string, args: string[], variables: object = {}): Promise<string> {
  const env = { ...process.env, ...Object.fromEntries(MODEL_VARIABLES.map((name) => [name, ""])), ...variables };
  const cwd = join(import.meta.dirname, "../..");
  return (await promisify(execFile)(process.execPath, ["--import", "tsx", path, ...args], { cwd, env })).stdout;
}
