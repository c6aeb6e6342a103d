// Runs the pages of the docs that need Postgres. test/docs.test.ts checks their types and links.

import { expect, test } from "vitest";
import { needsPostgres, PAGES, parsePage } from "../../docs/pages.ts";
import { pageRunner } from "../../docs/run.ts";
import { useServer } from "./setup.ts";

const server = useServer();
const faultsOf = pageRunner();
let databases = 0;

async function emptyDatabase(): Promise<{ databaseUrl: string }> {
  const name = `page_${++databases}`;
  await server.query(`CREATE DATABASE ${name}`);
  return { databaseUrl: new URL(name, server.url).href };
}

for (const page of PAGES.filter(needsPostgres)) {
  test(`${page.path} has code that works`, { timeout: 600_000 }, async () => {
    const faults = await faultsOf(page, await emptyDatabase());
    if (faults.length > 0) expect.fail(faults.join("\n"));
  });
}

test("both tools in docs/reference/transactions.md credit the account", async () => {
  const page = PAGES.find(({ path }) => path === "docs/reference/transactions.md")!;
  const having = (word: string) => page.blocks.find(({ text }) => text.includes(word))!;
  const [plain, withDrizzle] = [having("createHarness("), having("drizzle(")];
  const rest = plain.text.replace(/^const credit = [^]*?^}\);$|^import { z } .*$|ToolFailure, tool, /gm, "");
  const blocks = [
    having("CREATE TABLE accounts"),
    { ...plain, output: "{ cents: 500 }" },
    { ...withDrizzle, text: withDrizzle.text + rest, output: "[ { id: 'A1', cents: 1000 } ]" },
  ];
  expect(await faultsOf({ ...page, blocks }, await emptyDatabase())).toEqual([]);
});

test("the check of the pages finds SQL that fails", async () => {
  const page = parsePage("faulty.md", "```sql run\nSELECT * FROM absent;\n```");
  expect(await faultsOf(page, await emptyDatabase())).toEqual([expect.stringMatching(/^faulty\.md:1: .*"absent"/)]);
});
