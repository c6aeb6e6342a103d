import { workflow } from "pawl";
import { expect, test } from "vitest";
import { z } from "zod";
import { MAX_PAYLOAD_BYTES } from "../../base/limits.ts";
import { countLines, readLines } from "../../cli/batch-lines.ts";
import { formatFor, parseInput, readText } from "../../cli/input.ts";
import { printable } from "../../cli/output.ts";
import { project } from "./project.ts";

const taking = (input) => workflow({ id: "w", input, prompt: () => "" });

function saved(content: string | Buffer) {
  const { write, path } = project();
  write("input", content);
  return path("input");
}

async function linesOf(content: string | Buffer) {
  const lines = [];
  for await (const line of readLines(saved(content), "json")) lines.push(line);
  return lines;
}

test("the schema says whether input is text or JSON, and where it can't, the user must", () => {
  expect([z.string(), z.enum(["a"]), z.string().transform(Number)].map((s) => formatFor(taking(s)))).toEqual(
    Array(3).fill("text"),
  );
  expect([z.object({}), z.number().nullable()].map((schema) => formatFor(taking(schema)))).toEqual(["json", "json"]);
  for (const schema of [z.unknown(), z.string().nullable(), z.union([z.string(), z.object({})])])
    expect(() => formatFor(taking(schema))).toThrow("--as text or --as json");
  expect(() => formatFor(taking(z.string()), "tickets.jsonl")).toThrow("named as JSON");
  expect([parseInput("42", "text", ""), parseInput("42", "json", "")]).toEqual(["42", 42]);
});

test("a syntax error names its line", () => {
  expect(() => parseInput('{\n"a": 1,\n}', "json", "It")).toThrow(/^It is not valid JSON: Expected .* on line 3$/);
});

test("a number that would be rounded is refused", () => {
  expect(() => parseInput('{"id":12345678901234567891}', "json", "It")).toThrow('at "id"');
  expect(parseInput('["12345678901234567891",0.12345678901234567]', "json", "It")).toHaveLength(2);
});

test("a BOM, CRLF and blank lines around a text change nothing", async () => {
  expect(await readText(saved("\ufeff\r\n \r\n  one\r\n\r\ntwo\r\n\r\n"))).toBe("  one\n\ntwo");
});

test.for([
  [Buffer.from("café", "latin1"), "not UTF-8"],
  [Buffer.from("cafe", "utf16le"), "UTF-16"],
  [" \n", "is empty"],
  [Buffer.alloc(MAX_PAYLOAD_BYTES + 1, "a"), "larger than 32 MB"],
] as const)("file %# is refused with its cause", async ([content, message]) => {
  await expect(readText(saved(content))).rejects.toThrow(message);
});

test("lines keep their numbers where a chunk ends inside a CRLF or a character", async () => {
  const text = `"${"a".repeat(65_533)}"\r\n"${"é".repeat(40_000)}\u2028"\r\n3`;
  expect((await linesOf(text)).map(({ line, input }) => [line, input.length])).toEqual([
    [1, 65_533],
    [2, 40_001],
    [3, undefined],
  ]);
  expect(await countLines(saved(`${text}\n \n`))).toBe(3);
});

test("a line that is too long or too deep spoils no other", async () => {
  const lines = await linesOf(`1\n"${"a".repeat(MAX_PAYLOAD_BYTES)}"\n${"[".repeat(50_000)}${"]".repeat(50_000)}\n4`);
  expect(lines.map(({ input }) => input.code ?? input)).toEqual([1, "limit_exceeded", "limit_exceeded", 4]);
});

test("a JSON list is not mistaken for a batch", async () => {
  await expect(linesOf('[\n  "a",\n  "b"\n]\n')).rejects.toThrow("is a JSON list");
});

test("escaped JSON still parses to the same text", () => {
  const text = "a\u001b\u007f\u009b\u2028\u202e\u2066\u{e0041} é 山 👩‍👧";
  const shown = printable(JSON.stringify(text));
  expect(shown).toBe('"a\\u001b\\u007f\\u009b\\u2028\\u202e\\u2066\\udb40\\udc41 é 山 👩‍👧"');
  expect(JSON.parse(shown)).toBe(text);
});
