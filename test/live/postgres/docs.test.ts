import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { transformSync } from "esbuild";
import { expect, test } from "vitest";
import { useServer } from "./setup.ts";

const server = useServer();

// The other tests of the docs only compile it, since they start no Postgres.
test("the sample in docs/postgres.md runs, and its process ends by itself", async () => {
  const page = readFileSync(new URL("../../../docs/postgres.md", import.meta.url), "utf8");
  const { code } = transformSync(/```ts no-run\n([^]*?)```/.exec(page)![1]!, { loader: "ts" });
  const options = {
    env: { PATH: process.env.PATH, DATABASE_URL: server.url },
    encoding: "utf8",
    timeout: 60_000,
  } as const;
  expect(execFileSync(process.execPath, ["--import", "tsx", "--input-type=module", "-e", code], options)).toBe(
    "accepted\n",
  );
  expect(await server.query("SELECT workflow, status FROM pawl.listings")).toEqual([
    { workflow: "greet", status: "accepted" },
  ]);
});
