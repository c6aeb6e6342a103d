import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";

/** Code that changes or watches what a whole process shares. */
const PATCHES =
  /\bvi\.(mock|doMock|resetModules|spyOn|stub\w+|useFakeTimers|setSystemTime)\(|\bglobalThis\b|\.register\(|\bprocess\.(on|chdir)\("(?!exit)/;
/** The examples are programs, and keep connections and settings in their modules. */
const EXAMPLE = /"[./]+\/examples\//;
/** It would be registered only for the first file that imports the helper. */
const HELPER_HOOK = /^(before|after)(All|Each)\(/m;

/** The test files that need a process of their own, because of their own code or of a helper that they import. */
export function filesThatPatch(root: string): string[] {
  function patches(path: string, seen = new Set<string>()): boolean {
    if (seen.has(path) || !path.startsWith("test/") || !existsSync(join(root, path))) return false;
    seen.add(path);
    const code = readFileSync(join(root, path), "utf8");
    if (PATCHES.test(code) || EXAMPLE.test(code) || (!path.endsWith(".test.ts") && HELPER_HOOK.test(code))) return true;
    const imports = [...code.matchAll(/(?:from |import[ (])"(\.[^"]+\.ts)"/g)];
    return imports.some(([, relative]) => patches(join(dirname(path), relative!), seen));
  }

  return readdirSync(join(root, "test"), { recursive: true, encoding: "utf8" })
    .map((name) => `test/${name}`)
    .filter((path) => path.endsWith(".test.ts") && patches(path));
}
