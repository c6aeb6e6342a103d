import { expect, test } from "vitest";
import { FORMAT } from "../../run/record.ts";
import { folders, testFixtures } from "./fixture-cases.ts";

test("every format up to the present one has its fixtures", () => {
  expect(new Set(folders)).toEqual(new Set(Array.from({ length: FORMAT }, (_, at) => `format-${at + 1}`)));
});

testFixtures(folders, ["sqlite", "redis"]);
