import { fileURLToPath } from "node:url";
import { createHarness } from "pawl";
import { creditLedger } from "pawl/credits";
import { sqliteStore } from "pawl/sqlite";
import { chooseModel } from "../model.ts";
import { script } from "./script.ts";
import { support } from "./workflow.ts";

export const { model, description } = await chooseModel(script);

const store = sqliteStore(process.env.PAWL_DB ?? fileURLToPath(new URL("pawl.db", import.meta.url)));

export const ledger = creditLedger(store, { price: (usage) => usage.inputTokens + 3 * usage.outputTokens });

export default createHarness({
  workflows: [support],
  model,
  store,
  meter: ledger,
  // A real application would notify a manager here. "pending" leaves the request in the inbox.
  approver: () => "pending",
});
