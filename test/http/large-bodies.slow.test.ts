import { execFile } from "node:child_process";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import type { Posted } from "./large-bodies.ts";

test("under a 256 MB heap, every endpoint answers the worst bodies, and returns and stores little", async () => {
  const poster = fileURLToPath(new URL("large-bodies.ts", import.meta.url));
  const args = ["--max-old-space-size=256", "--import", "tsx", poster];
  const { stdout } = await promisify(execFile)(process.execPath, args);
  const lines = stdout.trim().split("\n");
  const posted = lines.map((line): Posted => JSON.parse(line));

  expect(posted.at(-1)?.name).toBe("a reconciliation's output");
  expect(posted.filter(({ status, wanted }) => status !== wanted)).toEqual([]);
  expect(posted.filter(({ bytes, storedBytes }) => bytes > 5_000 || storedBytes > 10_000)).toEqual([]);
}, 600_000);
