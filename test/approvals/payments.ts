// What the processes of a race or a crash share: one workflow, and a log of its effects that no store has a hand in.

import { appendFileSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createHarness, type HarnessOptions, tool, workflow } from "pawl";
import { reply, scriptedModel } from "pawl/testing";
import { z } from "zod";

export interface Payments extends Omit<HarnessOptions, "workflows"> {
  logPath: string;
  idempotent?: boolean;
  onEffect?(): void;
}

export function paymentsHarness({ logPath, idempotent, onEffect, ...options }: Payments) {
  const pay = tool({
    input: z.object({ cents: z.int() }),
    risk: "write",
    idempotent,
    run(_, { runId, idempotencyKey }) {
      appendFileSync(logPath, `${JSON.stringify({ runId, idempotencyKey, pid: process.pid })}\n`);
      onEffect?.();
      return "paid";
    },
  });
  const model = scriptedModel(
    ({ prompt }) => (prompt.at(-1)?.role === "tool" ? "Done." : reply.call("pay", { cents: 500 })),
    { record: false },
  );
  const workflows = [workflow({ id: "payments", input: z.string(), prompt: String, tools: { pay } })];
  return createHarness({ workflows, model, approver: () => "pending", ...options });
}

export function effectLog() {
  const folder = mkdtempSync(join(tmpdir(), "pawl-effects-"));
  const logPath = join(folder, "effects.jsonl");
  writeFileSync(logPath, "");
  return {
    logPath,
    read: (): { runId: string; idempotencyKey: string; pid: number }[] =>
      readFileSync(logPath, "utf8")
        .split("\n")
        .filter(Boolean)
        .map((line) => JSON.parse(line)),
    remove: () => rmSync(folder, { recursive: true }),
  };
}
