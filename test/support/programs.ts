import { accessSync, constants, existsSync, readdirSync, statSync } from "node:fs";
import { delimiter, join } from "node:path";
import { fileURLToPath } from "node:url";

/** Each program from conda-forge gets an environment of its own in here. */
export const TOOLS = fileURLToPath(new URL("../../.tools", import.meta.url));

const POSTGRES = "/usr/lib/postgresql";

/** Where Debian puts servers. */
const OFF_PATH = [
  "/usr/sbin",
  ...(existsSync(POSTGRES) ? readdirSync(POSTGRES) : []).map((each) => join(POSTGRES, each, "bin")),
];

/** The path of a program on PATH, in ./.tools/ or among Debian's servers, if it is in any. */
export function locateProgram(name: string): string | undefined {
  // Not in other programs' environments: Valkey's has a "redis-server" that is Valkey.
  const installed = [join(TOOLS, name, "bin"), join(TOOLS, "bin"), TOOLS];
  const folders = [...(process.env.PATH ?? "").split(delimiter).filter(Boolean), ...installed, ...OFF_PATH];
  return folders.map((folder) => join(folder, name)).find(isExecutable);
}

export function findProgram(name: string): string {
  const path = locateProgram(name);
  if (path) return path;
  throw new Error(`${name} is neither on PATH nor in .tools/. Install it: npx tsx scripts/ensure-programs.ts ${name}`);
}

function isExecutable(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}
