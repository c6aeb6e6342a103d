import { checkWorkflow } from "pawl/check";
import { expect, test } from "vitest";
import { EXAMPLES } from "./examples.ts";

test.each(Object.entries(EXAMPLES))(
  "the %s example passes the check",
  async (_, workflow) => {
    const { ok, violations, warnings } = await checkWorkflow(workflow, { timeoutMs: Infinity });
    expect({ ok, violations, warnings }).toEqual({ ok: true, violations: [], warnings: [] });
  },
  300_000,
);
