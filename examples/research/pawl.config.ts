import { fileURLToPath } from "node:url";
import { createHarness } from "pawl";
import { sqliteStore } from "pawl/sqlite";
import { chooseModel } from "../model.ts";
import { script } from "./script.ts";
import { lead } from "./workflow.ts";

export const { model, description } = await chooseModel(script);

export default createHarness({
  // The lead's children come with it.
  workflows: [lead],
  model,
  store: sqliteStore(process.env.PAWL_DB ?? fileURLToPath(new URL("research.db", import.meta.url))),
  approver: () => "pending",
});
