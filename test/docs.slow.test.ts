// Runs the pages of the docs that take long. test/docs.test.ts checks their types and links.

import { expect, test } from "vitest";
import { isSlow, needsPostgres, PAGES } from "./docs/pages.ts";
import { pageRunner } from "./docs/run.ts";

const faultsOf = pageRunner();

for (const page of PAGES.filter((each) => isSlow(each) && !needsPostgres(each))) {
  test(`${page.path} has code that works`, { timeout: 600_000 }, async () => {
    const faults = await faultsOf(page);
    if (faults.length > 0) expect.fail(faults.join("\n"));
  });
}
