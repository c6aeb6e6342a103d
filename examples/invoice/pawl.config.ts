import { fileURLToPath } from "node:url";
import { createHarness } from "pawl";
import { sqliteStore } from "pawl/sqlite";
import { chooseModel } from "../model.ts";
import { script } from "./script.ts";
import { invoice } from "./workflow.ts";

export const { model, description } = await chooseModel(script);

export default createHarness({
  workflows: [invoice],
  model,
  store: sqliteStore(process.env.PAWL_DB ?? fileURLToPath(new URL("pawl.db", import.meta.url))),
  // A real application would notify a controller here. "pending" leaves the request in the inbox.
  approver: () => "pending",
});
