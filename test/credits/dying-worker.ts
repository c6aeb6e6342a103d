import { createHarness } from "pawl";
import { creditLedger } from "pawl/credits";
import { manualClock, scriptedModel } from "pawl/testing";
import { openStore } from "../support/store-description.ts";
import { ACME, counting, price, WRONG } from "./setup.ts";

// Gets a reply that needs repair, and is killed just before or just after it settles for it.
const [description, when] = process.argv.slice(2);
const store = openStore(JSON.parse(description));
const clock = manualClock();
const ledger = creditLedger(store, { price, clock });
const settle = async (charge) => {
  if (when === "after") await ledger.settle(charge);
  process.kill(process.pid, "SIGKILL");
};
const flow = counting();
const model = scriptedModel([WRONG]);
await createHarness({ workflows: [flow], store, model, clock, meter: { ...ledger, settle } }).run(flow, "Count", {
  ...ACME,
  key: "only",
});
