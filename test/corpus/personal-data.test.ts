import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { builtInDetectors, findPersonalData } from "../../tools/personal-data/index.ts";
import { scan } from "../../tools/personal-data/scan.ts";
import { corpusFolder } from "./folder.ts";

const readLines = (path: string): any[] =>
  readFileSync(join(corpusFolder(), path), "utf8")
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));

const cases = readLines("personal-data/presidio-recognizer-cases.jsonl");

/** A span counts only when its kind and both its ends agree with the label. */
function score(entity: string, kind: string, field?: string) {
  const total = { right: 0, labelled: 0, found: 0 };
  for (const { text, spans } of cases.filter((item) => item.entity === entity)) {
    const codePoints = (offset: number) => Array.from(text.slice(0, offset)).length;
    const labelled: string[] = spans.map(String);
    const found = scan(text, builtInDetectors, { field })
      .filter((hit) => hit.kind === kind)
      .map((hit) => `${codePoints(hit.start)},${codePoints(hit.end)}`);
    total.right += found.filter((span) => labelled.includes(span)).length;
    total.labelled += labelled.length;
    total.found += found.length;
  }
  const { right, labelled, found } = total;
  console.log(
    `${kind}${field ? `, in a field "${field}"` : ""}: recall ${right}/${labelled}, precision ${right}/${found}`,
  );
  return total;
}

test.each([
  ["EMAIL_ADDRESS", "email"],
  ["CREDIT_CARD", "card"],
  ["IBAN_CODE", "iban"],
  ["IP_ADDRESS", "ip"],
])("%s has recall and precision of at least 0.95", (entity, kind) => {
  const { right, labelled, found } = score(entity, kind);
  expect(right / labelled).toBeGreaterThanOrEqual(0.95);
  expect(right / found).toBeGreaterThanOrEqual(0.95);
});

test("phones and SSNs score as the docs say, without a cue and with one", () => {
  expect([
    score("PHONE_NUMBER", "phone"),
    score("PHONE_NUMBER", "phone", "phone"),
    score("US_SSN", "ssn"),
    score("US_SSN", "ssn", "ssn"),
  ]).toEqual([
    { right: 22, labelled: 25, found: 22 },
    { right: 25, labelled: 25, found: 25 },
    { right: 1, labelled: 7, found: 1 },
    { right: 7, labelled: 7, found: 9 },
  ]);
});

test("of the expected tool calls, only those that hold an email or an IP address have findings", () => {
  const calls = ["simple", "parallel", "parallel_multiple"]
    .flatMap((name) => readLines(`tool-calls/live_${name}.answers.jsonl`))
    .flatMap(({ id, ground_truth }) => ground_truth.map((call: object) => ({ id, args: Object.values(call)[0] })));

  // Each argument is a list of its accepted values, so this covers every way to make the call.
  const flagged = calls.flatMap(({ id, args }) => findPersonalData(args).map(({ kind }) => `${id} ${kind}`));
  console.log(`${flagged.length} findings in ${calls.length} calls`);

  // Model-labelled: each is truly of its kind, though the IP addresses are those of servers.
  expect(flagged).toEqual([
    "live_simple_78-39-0 email",
    "live_simple_114-70-0 email",
    "live_simple_128-83-0 ip",
    "live_simple_130-84-0 ip",
    "live_simple_131-84-1 ip",
    "live_simple_136-89-0 ip",
    "live_simple_139-92-0 ip",
  ]);
});
