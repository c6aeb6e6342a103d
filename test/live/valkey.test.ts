import { test } from "vitest";
import { storeConformance } from "../../testing/store-conformance.ts";
import { eachStore } from "../support/stores.ts";

eachStore(
  (open) => {
    for (const { name, run } of storeConformance(open)) test(name, run);
  },
  ["valkey"],
);
