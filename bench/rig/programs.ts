// Finds what the benchmark runs on, and installs what is missing into folders that git ignores.

import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, realpathSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { findProgram, locateProgram, TOOLS } from "../../test/support/programs.ts";

export const BENCH = fileURLToPath(new URL("..", import.meta.url));
export const ROOT = join(BENCH, "..");

/** Mastra doesn't run on Node 20, and every contestant gets the same Node. */
export function findNode(): string {
  if (process.version.startsWith("v24.")) return process.execPath;
  const install = ["tsx", "scripts/ensure-programs.ts", "node24"];
  if (!locateProgram("node24")) execFileSync("npx", install, { cwd: ROOT, stdio: "inherit" });
  return realpathSync(findProgram("node24"));
}

/** The folder of Postgres's programs. */
export function findPostgres(): string {
  if (!locateProgram("postgres")) {
    const manager = ["micromamba", "mamba", "conda"].map(locateProgram).find(Boolean);
    if (!manager) throw new Error("The benchmark needs Postgres. Put `postgres` on PATH, or install micromamba.");
    const options = ["create", "-y", "-q", "--override-channels", "-c", "conda-forge", "-p", join(TOOLS, "postgres")];
    execFileSync(manager, [...options, "postgresql"], { stdio: "inherit" });
  }
  return dirname(realpathSync(findProgram("postgres")));
}

export const manifestIn = (folder: string) => JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));

function isInstalled([name, version]: [string, string]): boolean {
  const folder = join(BENCH, "node_modules", name);
  return existsSync(folder) && manifestIn(folder).version === version;
}

export function installPeers(node: string): void {
  if (Object.entries<string>(manifestIn(BENCH).dependencies).every(isInstalled)) return;
  const env = { ...process.env, PATH: dirname(node) + delimiter + process.env.PATH };
  execFileSync("npm", ["ci", "--no-audit", "--no-fund"], { cwd: BENCH, env, stdio: "inherit" });
}
