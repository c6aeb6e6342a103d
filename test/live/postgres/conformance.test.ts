import { test } from "vitest";
import { storeConformance } from "../../../integrations/testing/store-conformance/index.ts";
import { eachStore } from "../../support/stores.ts";

eachStore(
  (open) => {
    for (const { name, run } of storeConformance(open)) test(name, run);
  },
  ["postgres", "pgbouncer"],
);
