import { expect, test } from "vitest";
import { builtInDetectors, type Detector, findPersonalData } from "../../tools/personal-data/index.ts";

const EMAIL = "mia@example.org";
const pathsIn = (value: unknown, allow?: string[]) =>
  findPersonalData(value, undefined, { allow }).map((finding) => finding.path);

test("a finding says what kind of data lies where, once for each text", () => {
  expect(findPersonalData({ a: [{ b: "none" }, { b: `${EMAIL} ${EMAIL} 203.0.113.9` }] })).toEqual([
    { kind: "email", path: "a[1].b" },
    { kind: "ip", path: "a[1].b" },
  ]);
});

test.each([
  ["a key", { [EMAIL]: true }, "email"],
  ["a number", 4242424242424242, "card"],
  ["a bigint", 4242424242424242n, "card"],
  ["a Map's key", new Map([[EMAIL, 1]]), "email"],
  ["a Map's object key", new Map([[{ EMAIL }, 1]]), "email"],
  ["a Map's value", new Map([["phone", 2125550147]]), "phone"],
  ["a Set", new Set([EMAIL]), "email"],
  ["a URL", new URL("https://example.org/?to=mia%40example.org"), "email"],
  ["a form", new URLSearchParams({ q: "4242 4242 4242 4242" }), "card"],
  ["a URL in a URL", encodeURIComponent(encodeURIComponent(EMAIL)), "email"],
  ["JSON text", '{"phone":2125550147}', "phone"],
  ["JSON escapes", String.raw`"mia\u0040example.org"`, "email"],
  ["JSON text, after a line break", JSON.stringify("Pay:\n4242424242424242"), "card"],
  ["full-width text", "ｍｉａ＠example.org", "email"],
  ["text with invisible characters", "4242\u200b424242424242", "card"],
  ["text with no-break spaces", "+33\u00a06\u00a039\u00a098\u00a012\u00a034", "phone"],
  ["an error", new Error("failed", { cause: new Error(EMAIL) }), "email"],
  ["what toJSON returns", Object.create({ toJSON: () => EMAIL }), "email"],
])("personal data is found in %s", (_, value, kind) => {
  expect(findPersonalData({ value }).map((finding) => finding.kind)).toEqual([kind]);
});

test("a path holds no personal data or credentials", () => {
  expect(pathsIn({ byUser: { [EMAIL]: { ip: "203.0.113.9" } } })).toEqual(["byUser.[email]", "byUser.[email].ip"]);
  expect(pathsIn({ phones: { "2125550147": true } })).toEqual(["phones.[phone]"]);
  expect(pathsIn({ 203: { 0: { 113: { 9: EMAIL } } } })).toEqual(["[ip]"]);
  expect(pathsIn({ [`sk-${"a".repeat(30)}`]: EMAIL })).toEqual(["[secret]"]);
});

test("an allowed path exempts what is below it, through arrays", () => {
  const args = { to: [{ address: EMAIL }], recipients: [{ email: EMAIL, note: EMAIL }] };
  expect(pathsIn(args, ["to", "recipients.email"])).toEqual(["recipients[0].note"]);
});

test("an allowed path exempts no deeper field of that name, and no longer name", () => {
  expect(pathsIn({ body: { to: EMAIL }, "": { to: EMAIL }, topic: EMAIL }, ["to"])).toEqual([
    "body.to",
    ".to",
    "topic",
  ]);
});

test("credentials are not findings", () => {
  expect(pathsIn({ password: "hunter2", url: "postgres://app:hunter2@db.example.org/shop" })).toEqual([]);
});

test("findings stop at 100", () => {
  expect(pathsIn(Array(1000).fill(EMAIL))).toHaveLength(100);
});

test("a cycle ends, and an object used twice is checked in both places", () => {
  const user: any = { email: EMAIL };
  user.self = user;
  expect(pathsIn({ a: user, b: user })).toEqual(["a.email", "b.email"]);
});

test("a value too deep to check is refused, not passed", () => {
  const nested = (levels: number) => JSON.parse(`${"[".repeat(levels)}"${EMAIL}"${"]".repeat(levels)}`);
  expect(pathsIn(nested(100))).toHaveLength(1);
  expect(() => pathsIn(nested(101))).toThrow(expect.objectContaining({ code: "limit_exceeded" }));
});

test("a custom detector is told the field", () => {
  const name: Detector = {
    kind: "name",
    find: (text, { field }) => (field === "surname" ? [{ start: 0, end: text.length }] : []),
  };
  expect(findPersonalData({ surname: ["Lund"], city: "Lund" }, [...builtInDetectors, name])).toEqual([
    { kind: "name", path: "surname[0]" },
  ]);
});

test("a detector that returns an impossible span is named in an error", () => {
  const broken: Detector = { kind: "badge", find: () => [{ start: -1, end: 3 }] };
  expect(() => findPersonalData("text", [broken])).toThrow(/"badge" detector/);
});
