import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { CORPUS_VARIABLE } from "./folder.ts";

const root = fileURLToPath(new URL("../..", import.meta.url));
const [given, ...vitestArguments] = process.argv.slice(2);
// npm runs a script from the package's root, and keeps the folder that it was called from in INIT_CWD.
const folder = given ? resolve(process.env.INIT_CWD ?? ".", given) : resolve(root, "../shared/corpus");

if (!existsSync(join(folder, "providers"))) {
  console.error(`There is no corpus in ${folder}: it has no providers/ folder.\nUsage: npm run test:corpus -- FOLDER`);
  process.exit(2);
}

const vitest = join(root, "node_modules/vitest/vitest.mjs");
const { status } = spawnSync(process.execPath, [vitest, "run", "--project", "corpus", ...vitestArguments], {
  cwd: root,
  stdio: "inherit",
  env: { ...process.env, [CORPUS_VARIABLE]: folder },
});
process.exit(status ?? 1);
