// Type-checks and runs the code in the docs, and follows their links. For one page: vitest run docs -t stores
// Pages that need Postgres are run by test/live/postgres/docs.test.ts, and slow ones by test/docs.slow.test.ts.

import { expect, test } from "vitest";
import { brokenLinks } from "./docs/links.ts";
import { isSlow, needsPostgres, PAGES } from "./docs/pages.ts";
import { pageRunner } from "./docs/run.ts";
import { scratchFolder } from "./docs/scratch.ts";
import { typeErrors } from "./docs/types.ts";

const faultsOf = pageRunner();
const folder = scratchFolder();
let checking: Promise<string[]> | undefined;

for (const page of PAGES) {
  test(`${page.path} has code that works and links that resolve`, { timeout: 600_000 }, async () => {
    const mistyped = (await (checking ??= typeErrors(folder, PAGES))).filter((error) =>
      error.startsWith(`${page.path}:`),
    );
    const failures = needsPostgres(page) || isSlow(page) ? [] : await faultsOf(page);
    const faults = [...page.faults, ...brokenLinks(page.path, page.text), ...mistyped, ...failures];
    if (faults.length > 0) expect.fail(faults.join("\n"));
  });
}
