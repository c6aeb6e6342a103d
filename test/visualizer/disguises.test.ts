import { expect, test } from "vitest";
import { escapeDisguises } from "../../visualizer/disguises.ts";

test.each([
  ["a Cyrillic letter in a Latin word", "pay p\u0430ypal.com", String.raw`pay p\u0430ypal.com`],
  ["a Greek letter in a Latin word", "g\u03bfogle", String.raw`g\u03bfogle`],
  ["a Latin letter in a Cyrillic word", "Ивaн", String.raw`Ив\u0061н`],
  ["what takes no room", "A\u2060-\u316417", String.raw`A\u2060-\u316417`],
  ["what lies outside the basic plane", "a\u{e0041}", String.raw`a\udb40\udc41`],
])("%s is shown by its code", (_, text, shown) => {
  expect(escapeDisguises(text)).toBe(shown);
  expect(JSON.parse(escapeDisguises(JSON.stringify(text)))).toBe(text);
});

test.each(["Иван paid, Ελένη too", "10μm in Δt", "Straße café 東京tower", "a\tb\nc", JSON.stringify("Hi\nИван")])(
  "%j is left alone",
  (text) => expect(escapeDisguises(text)).toBe(text),
);

test("a word of megabytes is read", () => {
  expect(escapeDisguises("東".repeat(20_000_000))).toHaveLength(20_000_000);
});
