import fc from "fast-check";
import { expect, test } from "vitest";
import { findPersonalData, redactText } from "../../tools/personal-data/index.ts";

const kindsIn = (value: unknown) => findPersonalData(value).map((finding) => finding.kind);

test.each([
  ["Write to mia.o'neil+shop@mail.example.co.uk.", "Write to [email]."],
  ["<jürgen@bücher.example>", "<[email]>"],
  ['"mia lund"@example.org', "[email]"],
  ["mailto:mia@example.org?subject=hi", "mailto:[email]?subject=hi"],
  ["4242424242424242", "[card]"],
  ["4242 4242 4242 4242 12/29", "[card] 12/29"],
  ["4242-4242-4242-4242-123", "[card]-123"],
  ["2024 4242 4242 4242 4242", "2024 [card]"],
  ["Amex 3782 822463 10005.", "Amex [card]."],
  ["card number 4222222222222", "card number [card]"],
  ["Pay GB82 WEST 1234 5698 7654 32 BY FRIDAY", "Pay [iban] BY FRIDAY"],
  ["gb82west12345698765432", "[iban]"],
  ["536-22-8145", "[ssn]"],
  ["Her social security number is 536 22 8145", "Her social security number is [ssn]"],
  ["http://203.0.113.9:8080/", "http://[ip]:8080/"],
  ["addr:2001:db8:4::7: refused", "addr:[ip]: refused"],
  ["[::ffff:203.0.113.9]:443", "[[ip]]:443"],
  ["198.51.100.0/24", "[ip]"],
  ["+442079460958", "[phone]"],
  ["+44 (0)20 7946 0958", "[phone]"],
  ["+1 212 555 0147 24 hours a day", "[phone] 24 hours a day"],
  ["(212) 555-0147 or 1-212-555-0148x3", "[phone] or [phone]x3"],
  ["Tel. 030/901820, 030/901821", "Tel. [phone], [phone]"],
  ["call me on 020 7946 0958", "call me on [phone]"],
  ["The phone number for Mia is 2125550147", "The phone number for Mia is [phone]"],
])("%s is detected", (text, redacted) => {
  expect(redactText(text)).toBe(redacted);
  expect(kindsIn(text)).toHaveLength(1);
});

test.each([
  "2026-03-14T09:26:53.589+01:00",
  "2026-03-14 09:26:53 +0100",
  "20260314092653",
  "order 112-4839201-5561843",
  "order number 212-555-0147",
  "part no. 536-22-8145",
  "your confirmation number is 2125550147",
  "phone sales reached 12000000",
  "call_2125550147",
  "4242424242424241",
  "0.4242424242424242",
  "4222222222222",
  "GB82 WEST 1234 5698 7654 33",
  "be685390-0754-7034-9e51-0c8d2b6f7a13",
  "666-22-8145",
  "+44.1234567, +12.4963655",
  "+12000000",
  "version 1.2.3.4",
  "opencv-python==4.9.0.80",
  "Chrome/120.0.0.0 Safari/537.36",
  "1.3.6.1.4.1.311",
  "00:1a:2b:3c:4d:5e",
  "items[1::2]",
  "Face::add",
  "map :: Int",
  "logo@2x.png",
  "react@19.0.0-rc.next",
  "git@github.com:acme/shop.git",
  "https://social.example/@mia.lund",
])("%s is not personal data", (text) => {
  expect(kindsIn(text)).toEqual([]);
});

test.each([
  [{ phone: "2125550147" }, ["phone"]],
  [{ customerMobileNumber: 2125550147 }, ["phone"]],
  [{ phone_numbers: ["020 7946 0958"] }, ["phone"]],
  [{ phone: { home: "2125550147" } }, ["phone"]],
  [{ applicantSSN: 536228145 }, ["ssn"]],
  [{ reference: "2125550147", count: 536228145 }, []],
  [{ phoneNumberId: "2125550147", phoneVerifiedAt: 1767225600, phone: { updated: 1767225600 } }, []],
  [{ phone: "2026-03-14" }, []],
  [{ appVersion: "1.2.3.4", sku: "212-555-0147" }, []],
  [{ orderId: "4242424242424242" }, ["card"]],
  [{ version: "seen from 203.0.113.9" }, ["ip"]],
])("the field's name decides what %j holds", (value, kinds) => {
  expect(kindsIn(value)).toEqual(kinds);
});

test.each([
  ["of 12 digits", "501800000009"],
  ["of 12 digits, in groups", "5018 0000 0009"],
  ["given as a number", 501800000009],
  ["of an issuer that begins with 9", "9792030000000000"],
  ["of an issuer that begins with 7", "7005-0000-0000-0000"],
  ["that begins with 0", "060400000000"],
  ["of 19 digits, printed as 6 and 13", "620550 0000000000004"],
  ["in groups of three", "501 800 000 009"],
])("with a cue, a card number %s is detected, and without one it is not", (_, number) => {
  expect(kindsIn({ cardNumber: number })).toEqual(["card"]);
  expect(kindsIn({ payment: { card: { number } } })).toEqual(["card"]);
  expect(redactText(`My card number is ${number}.`)).toBe("My card number is [card].");
  expect(kindsIn({ reference: number })).not.toContain("card");
});

test("a cued card number is found beside its expiry date or its security code", () => {
  expect(redactText("card 5018 0000 0009 12/29")).toBe("card [card] 12/29");
  expect(redactText("card 5018-0000-0009-124")).toBe("card [card]-124");
});

test.each(["501800000008", "4242 4242 4242 4241", "000000000000", "50180000009", "0.501800000009"])(
  "a cue does not make a card of %s",
  (cardNumber) => expect(kindsIn({ cardNumber })).not.toContain("card"),
);

test("timestamps, ids, amounts, coordinates and dates have no findings", () => {
  const ms = fc.integer({ min: 1_500_000_000_000, max: 2_000_000_000_000 });
  const ordinary = fc.oneof(
    ms,
    ms.map((at) => Math.floor(at / 1000)),
    ms.map((at) => at * 1000 + 417),
    ms.map((at) => new Date(at).toISOString()),
    fc.uuid(),
    fc.ulid(),
    fc.stringMatching(/^[0-9a-f]{40}$/),
    fc.stringMatching(/^\d{5,12}$/),
    fc.stringMatching(/^\d{1,2}\.\d{1,2}\.\d{1,3}$/),
    fc.stringMatching(/^[+-]?\d{1,9}\.\d\d$/),
    fc.stringMatching(/^[+-]?\d\d\.\d{4,16}, ?[+-]?\d{1,3}\.\d{4,16}$/),
  );
  fc.assert(
    fc.property(ordinary, (value) => kindsIn({ value, note: `see ${value}.` }).length === 0),
    { seed: 1, numRuns: 5000 },
  );
});
