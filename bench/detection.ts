// Times detection and redaction on ordinary and hostile input, at 1 and 10 MB: `npx tsx bench/detection.ts [filter]`.
// Linear growth is a ratio near 10. Times are CPU time, so that a busy machine doesn't pass for a slow pattern.
import { randomBytes, randomInt, randomUUID } from "node:crypto";
import { cpus } from "node:os";
import { findPersonalData, redact, redactText } from "../tools/personal-data/index.ts";

const MB = 1_000_000;
const MAX_RATIO = 30;
/** Below this, a ratio is mostly noise. */
const NEGLIGIBLE_MS = 250;

type Input = (chars: number) => unknown;

const repeated =
  (unit: string, head = ""): Input =>
  (chars) =>
    head + unit.repeat(chars / unit.length);

const numbered = <T>(count: number, make: (index: number) => T): T[] =>
  Array.from({ length: count }, (_, index) => make(index));

const inputs: Record<string, Input> = {
  prose: repeated("Order 48213 left the depot on 2026-03-14, and costs $19.99. "),
  "JSON text": repeated('{"id":"ord_8f3a2c","at":1767225600000,"note":"left at door\\n"},'),
  digits: repeated("4"),
  "spaced digits": repeated("4 "),
  "groups of four": repeated("4111 "),
  "dotted digits": repeated("1."),
  "at signs": repeated("@"),
  "half addresses": repeated(`${"a".repeat(63)}@${"b-".repeat(31)}.`),
  "a@": repeated("a@"),
  dots: repeated("."),
  colons: repeated(":"),
  "hex groups": repeated("a:"),
  "a::": repeated("a:: "),
  "+1": repeated("+1 "),
  "IBAN heads": repeated("RU02 "),
  "URL heads": repeated("://a:"),
  "JWT heads": repeated("eyJ-"),
  "open quotes": repeated('token="'),
  "percent escapes": repeated("%2525"),
  backslashes: repeated("\\"),
  "full-width digits": repeated("４"),
  "one word": repeated("a"),
  "one word, not Latin": repeated("字", "a@"),
  "one API key": repeated("a", "sk-"),
  "one bearer token": repeated("a", "Bearer "),
  "one JWT": repeated("a", "eyJ"),
  "one password": repeated("a", 'password="'),
  "one private key": repeated("a", "-----BEGIN PRIVATE KEY-----"),
  "true emails": repeated("a@b.co "),
  "true IPs": repeated("::1 1.1.1.1 "),
  "true cards": repeated("4111111111111111 "),
  "true phones": (chars) => numbered(chars / 13, (index) => `+1415${2_000_000 + index}`).join(" "),
  "small strings": (chars) => numbered(chars / 10, (index) => `id-${index}`),
  numbers: (chars) => numbered(chars / 14, (index) => 1_767_225_600_000 + index),
  "colliding keys": (chars) => Object.fromEntries(numbered(chars / 20, (index) => [`u${index}@b.co`, index])),
  "one key over a list": (chars) => ({ ["k".repeat(chars / 2)]: numbered(chars / 20, () => "4155550132") }),
};

function cpuMs(work: () => unknown): number {
  const before = process.cpuUsage();
  work();
  const { user, system } = process.cpuUsage(before);
  return (user + system) / 1000;
}

function row(name: string, cells: string[]): void {
  console.log(name.padEnd(22) + cells.map((cell) => cell.padStart(14)).join(""));
}

console.log(`Node ${process.version}, ${cpus().length} x ${cpus()[0]?.model}. CPU time in ms.\n`);

const CALLS = 500_000;
for (const id of ["acme", "call_Xk29fLq0aZ", "3f2a9c1e-7b44-4d0a-9e51-0c8d2b6f7a13"]) {
  const ms = cpuMs(() => {
    for (let call = 0; call < CALLS; call++) redactText(id);
  });
  console.log(`redactText("${id}"): ${((ms * 1000) / CALLS).toFixed(2)} µs`);
}

const digits = (count: number): string => randomInt(1, 10) + numbered(count - 1, () => randomInt(10)).join("");
const ids: Record<string, () => unknown> = {
  UUIDs: () => randomUUID(),
  "SHA-1 hashes": () => randomBytes(20).toString("hex"),
  "timestamps in ms": () => randomInt(1_500_000_000_000, 2_000_000_000_000),
  ...Object.fromEntries([10, 13, 14, 15, 16, 19].map((count) => [`${count} digits`, () => digits(count)])),
};

const SAMPLES = 200_000;
console.log(`\nFalse findings in ${SAMPLES} random values:`);
for (const [name, make] of Object.entries(ids)) {
  const flagged = numbered(SAMPLES, make).filter((id) => findPersonalData({ id }).length > 0).length;
  row(name, [String(flagged), `${((100 * flagged) / SAMPLES).toFixed(1)}%`]);
}

console.log();
row("input", ["find 1 MB", "find 10 MB", "ratio", "redact 1 MB", "redact 10 MB", "ratio"]);
for (const [name, make] of Object.entries(inputs)) {
  if (!name.includes(process.argv[2] ?? "")) continue;
  const [small, large] = [make(MB), make(10 * MB)];
  const cells = [findPersonalData, redact].flatMap((run) => {
    const smallMs = cpuMs(() => run(small));
    const largeMs = cpuMs(() => run(large));
    if (largeMs > NEGLIGIBLE_MS && largeMs / smallMs > MAX_RATIO) process.exitCode = 1;
    return [smallMs.toFixed(0), largeMs.toFixed(0), (largeMs / smallMs).toFixed(1)];
  });
  row(name, cells);
}
if (process.exitCode) console.error(`Some input took over ${MAX_RATIO} times as long at 10 times the size.`);
