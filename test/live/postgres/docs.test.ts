import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { transformSync } from "esbuild";
import { expect, test } from "vitest";
import { useServer } from "./setup.ts";

// The other tests of the docs only compile these samples, since they start no Postgres.

const server = useServer();

function samplesIn(name: string): string[] {
  const page = readFileSync(new URL(`../../../docs/${name}`, import.meta.url), "utf8");
  return [...page.matchAll(/```ts no-run\n([^]*?)```/g)].map(([, sample]) => sample!);
}

function outputOf(sample: string): string {
  const { code } = transformSync(sample, { loader: "ts" });
  const env = { PATH: process.env.PATH, DATABASE_URL: server.url };
  const args = ["--import", "tsx", "--input-type=module", "-e", code];
  return execFileSync(process.execPath, args, { env, encoding: "utf8", timeout: 60_000 });
}

test("the samples in docs/postgres.md run, and their processes end by themselves", async () => {
  expect(samplesIn("postgres.md").map(outputOf)).toEqual(["accepted\n", "accepted\n"]);
  expect(await server.query("SELECT workflow, status FROM pawl.pawl_listings")).toEqual([
    { workflow: "greet", status: "accepted" },
    { workflow: "greet", status: "accepted" },
  ]);
});

test("both tools in docs/transactions.md credit the account", async () => {
  const [plain, withDrizzle] = samplesIn("transactions.md") as [string, string];
  await server.query("CREATE TABLE accounts AS SELECT 'A1' AS id, 0 AS cents");
  expect(outputOf(plain)).toBe("{ cents: 500 }\n");
  const rest = plain.replace(/^const credit = [^]*?^}\);$|^import { z } .*$|ToolFailure, tool, /gm, "");
  expect(outputOf(withDrizzle + rest)).toBe("[ { id: 'A1', cents: 1000 } ]\n");
});
