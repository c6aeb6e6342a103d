import { tool, workflow } from "pawl";
import { expect, test } from "vitest";
import { z } from "zod";
import { specOf } from "../../checker/spec/index.ts";
import { bills, refunds } from "../support/finance.ts";

test("a specification has `once`, `auto`, the cap, and what is computed", async () => {
  const spec = await specOf(refunds);
  expect(spec).toContain("| a call of `refund` | role `manager` | as many as `quorum` computes |");
  expect(spec).toContain(
    "| `refund` | when `auto.when` returns true | 60 of `amount` in any 24 h, for each tenant | for each tenant and name that `once` gives |",
  );
  expect(await specOf(bills)).toContain("| the role that `role` computes | 1 |");
  expect(spec).not.toContain("=>");
});

test("a gate with a quorum or a rule is not said to be open to a standing policy", async () => {
  const gated = (approval?: object) => tool({ input: z.object({}), risk: "write", approval, run: () => "ok" });
  const tools = { plain: gated(), pair: gated({ quorum: 2 }), ruled: gated({ auto: { when: () => true } }) };
  const spec = await specOf(workflow({ id: "gates", input: z.string(), prompt: (text) => text, tools }));
  expect(spec).toContain("`plain` | role `approver`, or a standing policy | 1 |");
  expect(spec).toContain("`pair` | role `approver` | 2 |");
  expect(spec).toContain("`ruled` | role `approver` | 1 |");
  expect(spec).toContain("| `ruled` | when `auto.when` returns true | no limit | no |");
});
