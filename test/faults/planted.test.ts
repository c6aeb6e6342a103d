import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { FAULTS } from "./planted.ts";

test("each fault of `npm run faults` still has exactly one place in the source", () => {
  const places = ({ file, edit: [text] }) =>
    readFileSync(new URL(`../../${file}`, import.meta.url), "utf8").split(text).length - 1;
  expect(FAULTS.filter((fault) => places(fault) !== 1).map(({ name }) => name)).toEqual([]);
});
