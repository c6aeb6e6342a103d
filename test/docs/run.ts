// Follows a page from top to bottom as a reader would: saves its files, runs its programs and commands, and compares
// what they print.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, existsSync, mkdtempSync, openSync } from "node:fs";
import { join } from "node:path";
import { transformSync } from "esbuild";
import pg from "pg";
import { onTestFinished } from "vitest";
import { findProgram } from "../support/programs.ts";
import { type Block, isCode, type Page, padded, read } from "./pages.ts";
import { install, scratchFolder, write } from "./scratch.ts";
import { serversFor } from "./servers.ts";

type Environment = Record<string, string>;

const tidy = (text: string) =>
  `${text
    .replace(/[ \t]+/g, " ")
    .replace(/^ | $/gm, "")
    .trim()}\n`;

/** "…" stands for any part of a line, or for any lines if it has a line to itself. Columns may differ in width. */
export function isOutput(expected: string, printed: string): boolean {
  const literal = tidy(expected).replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  return RegExp(`^${literal.replace(/^…\n/gm, "(?:.*\n)*").replaceAll("…", ".*")}$`).test(tidy(printed));
}

function killGroup(pid: number): void {
  try {
    process.kill(-pid, "SIGKILL");
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "ESRCH") throw error;
  }
}

/** What a command leaves in the background lives until the test ends. */
async function execute([program, ...args]: string[], cwd: string, env: Environment, log: string, timeout: number) {
  const file = openSync(log, "a");
  const child = spawn(program!, args, {
    cwd,
    env,
    stdio: ["ignore", file, file],
    detached: true,
    timeout,
    killSignal: "SIGKILL",
  });
  closeSync(file);
  onTestFinished(() => killGroup(child.pid!));
  const [code] = await once(child, "exit");
  return { code, timedOut: child.killed, printed: read(log) };
}

async function query(url: string, sql: string): Promise<void> {
  const client = new pg.Client(url);
  await client.connect();
  await client.query(sql).finally(() => client.end());
}

/** Gives a function that says what is wrong with a page. A page that needs Postgres must be given an empty database. */
export function pageRunner() {
  const scratch = scratchFolder();
  let installing: Promise<Environment> | undefined;

  return async (page: Page, { databaseUrl = "", timeoutMs = 180_000 } = {}): Promise<string[]> => {
    if (page.blocks.length === 0) return [];
    const home = mkdtempSync(join(scratch, "page-"));
    const project = join(home, "project");
    const env = { ...(await (installing ??= install(scratch))), ...(await serversFor(page, home, databaseUrl)) };
    write(join(project, "package.json"), '{ "type": "module" }');
    write(join(project, "tsconfig.json"), '{ "compilerOptions": { "jsx": "react-jsx" } }');
    const faults: string[] = [];
    const files = new Map<string, Block>();
    const traceOf = ({ line }: Block) => join(home, `${line}.loaded`);

    async function run(block: Block, command: string[], cwd = project): Promise<void> {
      const { code, timedOut, printed } = await execute(command, cwd, env, join(home, `${block.line}.log`), timeoutMs);
      const shown = printed.replace(/[^\s(]*\/line-\d+\.tsx?/g, page.path).slice(-4_000);
      const fault = (what: string) => void faults.push(`${block.at}: the block ${what}.\n${shown}`);
      const expected = Number(block.marks[1]?.replace("exit=", "") ?? 0);
      if (timedOut) fault("did not exit by itself");
      else if (code !== expected) fault(`exited with ${code}, not ${expected}`);
      else if (block.output !== undefined && !isOutput(block.output, printed)) fault("printed something else");
    }

    const runFile = (block: Block, name: string) => run(block, ["node", "--import", "tsx", name]);

    function runProgram(block: Block): Promise<void> {
      const name = `line-${block.line}.${block.language}`;
      if (/(from |import[ (])"\.\//.test(block.text)) {
        write(join(project, name), padded(block));
        return runFile(block, name);
      }
      // It needs nothing of the project, so it gets an empty folder, and is spared the start of tsx.
      const loader = block.language as "ts";
      const { code } = transformSync(padded(block), {
        loader,
        jsx: "automatic",
        target: "node20",
        sourcefile: name,
        sourcemap: "inline",
      });
      write(join(home, `${name}.mjs`), code);
      return run(block, ["node", "--enable-source-maps", join(home, `${name}.mjs`)], mkdtempSync(join(home, "empty-")));
    }

    /** A file that no program or command has loaded is run by itself, so that none goes untried. */
    async function settle(block?: Block): Promise<void> {
      if (block && isCode(block) && !existsSync(traceOf(block))) await runFile(block, block.name!);
    }

    async function save(block: Block, name: string): Promise<void> {
      await settle(files.get(name));
      files.set(name, block);
      const trace = `process.getBuiltinModule("node:fs").writeFileSync(${JSON.stringify(traceOf(block))}, "");`;
      write(join(project, name), isCode(block) ? trace + padded(block) : block.text);
      if (block.output !== undefined) await runFile(block, name);
    }

    for (const block of page.blocks) {
      if (block.name) await save(block, block.name);
      else if (isCode(block)) await runProgram(block);
      else if (block.language === "sh")
        await run(block, [findProgram("bash"), "--norc", "-eo", "pipefail", "-c", block.text]);
      else if (!databaseUrl) throw new Error(`${block.at} needs a database.`);
      else await query(databaseUrl, block.text).catch((error) => faults.push(`${block.at}: ${error}`));
    }
    for (const block of [...files.values()].toSorted((a, b) => b.line - a.line)) await settle(block);
    return faults;
  };
}
