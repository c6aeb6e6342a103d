import { fileURLToPath } from "node:url";
import { createHarness } from "pawl";
import { sqliteStore } from "pawl/sqlite";
import { chooseModel } from "../model.ts";
import { script } from "./script.ts";
import { cleanUp } from "./workflow.ts";

export const { model, description } = await chooseModel(script);

export default createHarness({
  workflows: [cleanUp],
  model,
  store: sqliteStore(process.env.PAWL_DB ?? fileURLToPath(new URL("plan-review.db", import.meta.url))),
  approver: () => "pending",
});
