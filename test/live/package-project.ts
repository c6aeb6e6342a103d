import { execFile } from "node:child_process";
import { cpSync, mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { basename, delimiter, dirname, join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { promisify } from "node:util";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));

/** Runs commands in a folder, with `node` and the npm beside it first on PATH, and none of this repository's programs. */
function shellIn(cwd: string, node: string) {
  const inherited = process.env.PATH!.split(delimiter).filter((folder) => !folder.includes("node_modules"));
  const PATH = [dirname(node), ...inherited].join(delimiter);
  return async ([program, ...args]: string[], env: Record<string, string> = {}): Promise<string> => {
    try {
      const options = { cwd, env: { ...process.env, NODE_PATH: undefined, PATH, ...env } };
      return (await promisify(execFile)(program, args, options)).stdout;
    } catch (error: any) {
      // tsc reports on standard output, which Node leaves out of the message.
      throw new Error(`${error.message}${error.stdout}`, { cause: error });
    }
  };
}

/** Packs and commits a copy of the work tree. Packing in place would empty dist/ under the other tests. */
export async function release(folder: string) {
  const made = ["node_modules", "dist", ".tools", ".git", ".next"];
  cpSync(ROOT, folder, { recursive: true, filter: (path) => !made.includes(basename(path)) });
  const run = shellIn(folder, process.execPath);
  await run(["git", "init"]);
  await run(["git", "add", "."]);
  const author = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"];
  await run(["git", ...author, "commit", "-q", "-m", "Release"]);

  symlinkSync(join(ROOT, "node_modules"), join(folder, "node_modules"));
  mkdirSync(join(folder, "dist"));
  writeFileSync(join(folder, "dist/stale.js"), "");
  const [{ filename, files }] = JSON.parse(await run(["npm", "pack", "--json", "--foreground-scripts=false"]));
  return {
    tarball: join(folder, filename),
    "git URL": `git+${pathToFileURL(folder).href}`,
    files: files.map(({ path }) => path) as string[],
  };
}

/** A user's project, with nothing in it. */
export function emptyProject(folder: string, node: string) {
  mkdirSync(folder);
  const run = shellIn(folder, node);
  const write = (name: string, text: string) => writeFileSync(join(folder, name), text);
  write("package.json", JSON.stringify({ private: true, type: "module" }));
  return {
    folder,
    run,
    write,
    install: (...packages: string[]) =>
      run(["npm", "install", "--no-audit", "--no-fund", "--prefer-offline", ...packages]),
    // By its path, as npx would look in the registry for a command that is missing.
    pawl: (...args: string[]) => run([join(folder, "node_modules/.bin/pawl"), ...args]),
    evaluate: async (code: string) => (await run(["node", "--input-type=module", "--eval", code])).trim(),

    /** The errors in these files and in Pawl's declarations. Those inside other packages are not ours to mend. */
    async typeErrors(...files: string[]): Promise<string[]> {
      const compilerOptions = { module: "NodeNext", target: "ES2023", types: ["node"], strict: true, noEmit: true };
      write("tsconfig.json", JSON.stringify({ compilerOptions, files }));
      const report = await run(["node", "node_modules/typescript/bin/tsc", "--pretty", "false"]).catch((error) => {
        if (!/error TS\d+/.test(error.message)) throw error;
        return error.message as string;
      });
      return report.match(/^(?!node_modules\/(?!pawl\/dist\/)).*error TS\d+.*/gm) ?? [];
    },
  };
}
