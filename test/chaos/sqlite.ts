import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { freshSqlite } from "../support/store-description.ts";
import { runTrial, type TrialSize } from "./trial.ts";

/** Three workers on one SQLite file, with no queue. One of them is killed during each batch. */
export async function sqliteChaos(size: TrialSize) {
  const dir = mkdtempSync(join(tmpdir(), "pawl-chaos-db-"));
  const struck = { workersKilled: 0 };
  try {
    const outcome = await runTrial({
      ...size,
      where: freshSqlite(dir),
      workers: 3,
      async strike(_, workers) {
        // Long enough for the turns that are being sent to be at work.
        await sleep(50 + Math.random() * 150);
        await workers.replace(struck.workersKilled++ % workers.count);
      },
    });
    return { ...outcome, struck };
  } finally {
    rmSync(dir, { recursive: true, force: true });
  }
}
