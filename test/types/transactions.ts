// Never run. It has to compile, and each line that is marked must not.

import { createHarness, memoryStore, type Transaction, tool, workflow } from "pawl";
import { expectTypeOf } from "vitest";
import { z } from "zod";

const input = z.object({ id: z.string() });

const credit = tool({
  input,
  risk: "write",
  transactional: true,
  async run({ id }, { tx }) {
    expectTypeOf(tx).toEqualTypeOf<Transaction>();
    const { rows } = await tx.query<{ cents: number }>("SELECT cents FROM wallets WHERE id = $1", [id]);
    return rows;
  },
});

const bank = workflow({
  id: "bank",
  input: z.string(),
  prompt: (text) => text,
  tools: {
    credit,
    debit: tool({
      input,
      risk: "write",
      transactional: true,
      run({ id }, { tx }) {
        expectTypeOf(tx).toEqualTypeOf<Transaction>();
        expectTypeOf(id).toEqualTypeOf<string>();
        return id.length;
      },
    }),
    // @ts-expect-error Only a transactional tool has `tx`.
    email: tool({ input, risk: "write", run: (_, { tx }) => tx }),
  },
});
workflow({ id: "dynamic", input: z.string(), prompt: (text) => text, dynamicTools: () => ({ credit }) });

const { receipts } = await createHarness({ workflows: [bank], store: memoryStore() }).run(bank, "Go.");
for (const receipt of receipts) {
  if (receipt.tool === "credit") expectTypeOf(receipt.output).toEqualTypeOf<{ cents: number }[]>();
  if (receipt.tool === "debit") expectTypeOf(receipt.output).toEqualTypeOf<number>();
}

// @ts-expect-error Only a transactional tool has `tx`.
tool({ input, risk: "write", run: (_, { tx }) => tx });
// @ts-expect-error Nor has a deferred one.
tool({ input, risk: "write", deferred: true, run: (_, { tx }) => tx });
// @ts-expect-error A transactional tool is a write.
tool({ input, risk: "read", transactional: true, run: () => "read" });
// @ts-expect-error It is over when `run` returns.
tool({ input, risk: "write", transactional: true, deferred: true, run: () => "paid" });
