import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { onTestFinished, vi } from "vitest";
import { MODEL_VARIABLES } from "../../examples/model.ts";

export const inRepo = (path: string) => fileURLToPath(new URL(`../../${path}`, import.meta.url));
const TSX = inRepo("node_modules/tsx/dist/loader.mjs");

/** What a command left behind. Its lines of JSON are `rows`, and the first is `json`. */
export function outcome(code: number, { stdout, stderr }) {
  const rows = (stdout.match(/^[[{].*/gm) ?? []).map((line) => JSON.parse(line));
  return { code, stdout, stderr, rows, json: rows[0] };
}

/** A scratch folder, and real processes that run in it. No provider's key reaches them. */
export function project({ config = inRepo("test/cli/fixture.config.ts") as string | false, env = {} } = {}) {
  const folder = mkdtempSync(join(tmpdir(), "pawl-cli-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  const path = (name: string) => join(folder, name);
  const cleared = Object.fromEntries([...MODEL_VARIABLES, "FORCE_COLOR"].map((name) => [name, undefined]));
  const variables = {
    ...process.env,
    ...cleared,
    TSX_TSCONFIG_PATH: inRepo("tsconfig.json"),
    PAWL_DB: path("pawl.db"),
  };

  function node(args: string[], more = {}) {
    const child = spawn(process.execPath, ["--import", TSX, ...args], {
      cwd: folder,
      env: { ...variables, ...env, ...more },
    });
    onTestFinished(() => void child.kill("SIGKILL"));
    const seen = { stdout: "", stderr: "" };
    for (const name of ["stdout", "stderr"]) child[name].setEncoding("utf8").on("data", (text) => (seen[name] += text));
    const ended = once(child, "close").then(([code]) => outcome(code, seen));
    return { child, seen, ended };
  }

  const start = (args: string[], more = {}) =>
    node([inRepo("cli/main.ts"), ...(config ? ["--config", config] : []), ...args], more);

  function pipe(input: string, ...args: string[]) {
    const { child, ended } = start(args);
    child.stdin.end(input);
    return ended;
  }

  return {
    path,
    node,
    start,
    pipe,
    pawl: (...args: string[]) => pipe("", ...args),
    write: (name: string, content: string | Buffer) => writeFileSync(path(name), content),
    calls: () => (existsSync(path("calls.log")) ? readFileSync(path("calls.log"), "utf8").trimEnd().split("\n") : []),
  };
}

/** For what only another process can bring about. */
export const until = (isSo: () => boolean) => vi.waitUntil(isSo, { timeout: 100_000, interval: 20 });

export const jsonLines = (...values: unknown[]) => values.map((value) => `${JSON.stringify(value)}\n`).join("");
