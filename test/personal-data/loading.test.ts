import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import { expect, onTestFinished, test } from "vitest";

const entry = fileURLToPath(new URL("../../tools/personal-data/index.ts", import.meta.url));

function tempFile(name: string): string {
  const folder = mkdtempSync(join(tmpdir(), "pawl-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  return join(folder, name);
}

const node = (...args: string[]) => execFileSync(process.execPath, args, { encoding: "utf8" }).trim();

test("the phone library is loaded by the first international number, and no sooner", () => {
  const script = tempFile("main.mjs");
  writeFileSync(
    script,
    `import { createRequire } from "node:module";
     import { redactText } from ${JSON.stringify(entry)};
     const isLoaded = () => Object.keys(createRequire(import.meta.url).cache).some((file) => file.includes("libphonenumber"));
     console.log(redactText("mia@example.org"), isLoaded(), redactText("+442079460958"), isLoaded());`,
  );
  expect(node("--import", "tsx", script).split(" ")).toEqual(["[email]", "false", "[phone]", "true"]);
});

test.each([
  ["esm", "main.mjs"],
  ["cjs", "main.cjs"],
] as const)("a bundle in %s format finds phones with no node_modules beside it", async (format, name) => {
  const outfile = tempFile(name);
  const contents = `import { redactText } from ${JSON.stringify(entry)}; console.log(redactText("+442079460958"));`;
  await build({
    stdin: { contents, resolveDir: "." },
    bundle: true,
    platform: "node",
    format,
    outfile,
    logLevel: "error",
  });
  expect(node(outfile)).toBe("[phone]");
});
