import { fileURLToPath } from "node:url";
import { createHarness } from "pawl";
import { sqliteStore } from "pawl/sqlite";
import { chooseModel } from "../model.ts";
import { script } from "./script.ts";
import { approver, support } from "./workflow.ts";

export const { model, description } = await chooseModel(script);

export default createHarness({
  workflows: [support],
  model,
  store: sqliteStore(process.env.PAWL_DB ?? fileURLToPath(new URL("support.db", import.meta.url))),
  approver,
});
