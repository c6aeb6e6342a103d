import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { stripVTControlCharacters } from "node:util";
import { beforeAll, expect, test } from "vitest";

const here = (path: string) => fileURLToPath(new URL(path, import.meta.url));
const lines = readFileSync(here("mistakes.ts"), "utf8").split("\n");
let errors: string[] = [];

// The pretty form is what a terminal and an editor show, with the note on where an expected type comes from.
beforeAll(() => {
  const tsc = [here("../../node_modules/typescript/bin/tsc"), "--project", here("tsconfig.mistakes.json"), "--pretty"];
  const { stdout } = spawnSync(process.execPath, tsc, { encoding: "utf8" });
  errors = stripVTControlCharacters(stdout).split(/^(?=\S*mistakes\.ts:\d+:\d+ - error)/m);
}, 120_000);

const AMONG_THE_TOOLS = `Type '"refnud"' is not assignable to type '"lookUp" | "refund"'. Did you mean '"refund"'?`;

test.each([
  ["a mistyped field of an input", "The expected type comes from property 'guests'"],
  ["a missing field of an input", "Property 'guests' is missing in type '{ mail: string; }'"],
  ["a misspelt field of an input", "Did you mean to write 'guests'?"],
  ["a misspelt tool in a calls stage", AMONG_THE_TOOLS],
  ["a mistyped argument", "Type 'number' is not assignable to type 'string'"],
  ["a misspelt tool in a list", AMONG_THE_TOOLS],
  ["a misspelt toolChoice", AMONG_THE_TOOLS],
  ["a fallback that lacks a field", "Property 'guests' is missing"],
  ["a workflow in place of a number", `{ tool: "refund"; args: { orderId: string; }; output: { cents: number; }; }>`],
])("the error for %s is in the user's terms", (mistake, words) => {
  const line = lines.indexOf(`// ${mistake}`) + 2;
  const error = errors.find((text) => text.match(/mistakes\.ts:(\d+)/)?.[1] === String(line));
  expect(error).toContain(words);
  expect(error).not.toMatch(/overload/i);
});
