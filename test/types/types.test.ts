import { spawnSync } from "node:child_process";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";

const here = (path: string) => fileURLToPath(new URL(path, import.meta.url));

test("a workflow's types are inferred, and misuse of it or of the chart does not compile", () => {
  const tsc = [here("../../node_modules/typescript/bin/tsc"), "--project", here("tsconfig.json"), "--pretty", "false"];
  const { status, stdout, stderr } = spawnSync(process.execPath, tsc, { encoding: "utf8" });
  expect(stdout + stderr).toBe("");
  expect(status).toBe(0);
});
