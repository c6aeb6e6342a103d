import { existsSync, readFileSync } from "node:fs";
import { INVARIANTS } from "pawl/check";
import { expect, test } from "vitest";

test("the docs name each invariant, and only tests that exist", () => {
  const pages = ["guarantees", "reference/checking"].map((page) => readFileSync(`docs/${page}.md`, "utf8")).join();
  const quoted = (pattern: RegExp): string[] => [...new Set(pages.match(pattern))];
  expect(quoted(/(?<=`)(G\d+|loop)\.\w+(?=`)/g).sort()).toEqual(INVARIANTS.toSorted());
  expect(quoted(/(?<=`)test\/[^`]+(?=`)/g).filter((path) => !existsSync(path))).toEqual([]);
});
