import fc from "fast-check";
import { expect, test } from "vitest";
import { findPersonalData, redact, redactText } from "../../tools/personal-data/index.ts";

const EMAIL = "mia@example.org";
const RANDOM = "aB3dE6gH9jK2mN5pQ8sT1vW4";

test("the copy keeps the shape, and the original is untouched", () => {
  const args = { to: [{ address: `Mia <${EMAIL}>` }], card: 4242424242424242, cents: 1999, gift: true, note: null };
  const before = structuredClone(args);
  expect(redact(args)).toEqual({ ...before, to: [{ address: "Mia <[email]>" }], card: "[card]" });
  expect(args).toEqual(before);
});

test("values outside JSON become JSON", () => {
  const value = {
    at: new Date(0),
    never: new Date(Number.NaN),
    bytes: Buffer.from(EMAIL),
    big: 12n,
    map: new Map([["to", new Set([EMAIL])]]),
    error: Object.assign(new TypeError(`No ${EMAIL}`), { requestBodyValues: "the prompt" }),
    list: [undefined, Number.NaN, () => 1],
    absent: undefined,
  };
  expect(redact(value)).toStrictEqual({
    at: "1970-01-01T00:00:00.000Z",
    never: null,
    bytes: "[15 bytes]",
    big: "12",
    map: { to: ["[email]"] },
    error: { name: "TypeError", message: "No [email]" },
    list: [null, null, null],
  });
});

test("redacted keys stay apart", () => {
  const copy = redact({ "a@example.org": 1, "[email] 2": 2, "b@example.org": 3, "[email]": 4 });
  expect(copy).toEqual({ "[email]": 1, "[email] 2": 2, "[email] 3": 3, "[email] 4": 4 });
});

test("__proto__ stays a plain key", () => {
  const copy = redact(JSON.parse(`{"__proto__":{"to":"${EMAIL}"}}`));
  expect(JSON.stringify(copy)).toBe('{"__proto__":{"to":"[email]"}}');
  expect(Object.getPrototypeOf(copy)).toBe(Object.prototype);
});

test("cycles and endless nesting are cut off", () => {
  const loop: any = {};
  loop.self = loop;
  expect(redact(loop)).toEqual({ self: "[circular]" });
  const deep = JSON.parse(`${"[".repeat(100_000)}${"]".repeat(100_000)}`);
  expect(JSON.stringify(redact(deep))).toBe(`${"[".repeat(100)}"[too deep]"${"]".repeat(100)}`);
});

test("encoded data is replaced where it stands", () => {
  expect(redactText("/find?q=caf%C3%A9&to=j%C3%BCrgen%40example.org&page=2")).toBe(
    "/find?q=caf%C3%A9&to=[email]&page=2",
  );
  expect(JSON.parse(redactText(JSON.stringify({ body: `Hi\n${EMAIL}\n` })))).toEqual({ body: "Hi\n[email]\n" });
});

test("overlapping spans leave nothing of either", () => {
  const custom = { kind: "name", find: () => [{ start: 0, end: 6 }] };
  expect(redactText(`Dr sk-${RANDOM} called`, [custom])).toBe("[name] called");
});

test.each([
  [`Incorrect API key provided: sk-proj-${RANDOM}.`, "Incorrect API key provided: [secret]."],
  [`ghp_${RANDOM} gsk_${RANDOM} AIza${RANDOM}`, "[secret] [secret] [secret]"],
  [`AKIA${"A7".repeat(8)}`, "[secret]"],
  [`sent Bearer ${RANDOM}`, "sent Bearer [secret]"],
  [`Authorization: Basic ${RANDOM}==`, "Authorization: Basic [secret]"],
  [`eyJ${RANDOM}.eyJ${RANDOM}.${RANDOM} expired`, "[secret] expired"],
  ["redis://:p@ss@cache:6379/0", "redis://:[secret]@cache:6379/0"],
  ["postgres://app:hunter2@db.example.org/shop", "postgres://app:[secret]@db.example.org/shop"],
  ["/v1?api_key=hunter2&page=2", "/v1?api_key=[secret]&page=2"],
  [String.raw`{"password": "two \" words", "n": 1}`, '{"password": "[secret]", "n": 1}'],
  [JSON.stringify('{"token":"hunter2"}'), JSON.stringify('{"token":"[secret]"}')],
  [`-----BEGIN RSA PRIVATE KEY-----\n${RANDOM}\n-----END RSA PRIVATE KEY-----\nnext`, "[secret]\nnext"],
])("the credential in %j is removed", (text, redacted) => {
  expect(redactText(text)).toBe(redacted);
});

test.each(["the bearer token is missing", "task-force-for-the-new-depot", "Unexpected token: }", "max_tokens: 100"])(
  "%j holds no credential",
  (text) => expect(redactText(text)).toBe(text),
);

test("fields named like credentials lose their values, and counts of tokens keep theirs", () => {
  const kept = { maxTokens: 100, tokenCount: 7, idempotencyKey: "k1" };
  expect(redact({ ...kept, "X-Api-Key": "a", dbPassword: 1234, credentials: { user: ["b"], valid: true } })).toEqual({
    ...kept,
    "X-Api-Key": "[secret]",
    dbPassword: "[secret]",
    credentials: { user: ["[secret]"], valid: true },
  });
});

test("data planted in any text is found, and is gone from the copy", () => {
  const planted = fc.constantFrom(EMAIL, "4242424242424242", "GB82WEST12345698765432", "203.0.113.9", "+442079460958");
  fc.assert(
    fc.property(fc.string(), planted, fc.string(), fc.string(), (before, data, after, key) => {
      const text = `${before} ${data} ${after}`;
      const value = { [key]: [{ [text]: text }] };
      expect(findPersonalData(value)).not.toEqual([]);
      expect(JSON.stringify([redact(value), findPersonalData(value)])).not.toContain(data);
    }),
    { seed: 1, numRuns: 1000 },
  );
});

test.each(["sk-", "Bearer ", "password="])("a token of megabytes after %j does not overflow the stack", (head) => {
  expect(redactText(head + "a".repeat(5_000_000))).toMatch(/^.{0,9}\[secret\]$/);
});
