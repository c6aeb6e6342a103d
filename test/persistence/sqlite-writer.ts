// A process that competes to advance one run until it reaches a version. It prints each version that it wins.

import { commitOf } from "../../integrations/testing/store-conformance/fixtures.ts";
import { sqliteStore } from "../../persistence/sqlite/index.ts";

const [lastVersion, ...paths] = process.argv.slice(2);
await new Promise((resolve) => {
  process.once("message", resolve).send?.("ready");
});
process.disconnect();

const stores = paths.map((path) => sqliteStore(path));
const store = stores[0]!;
for (;;) {
  const version = ((await store.load("r"))?.version ?? 0) + 1;
  if (version > Number(lastVersion)) break;
  const commit = commitOf("r", version, { id: `${process.pid}.${version}`, payloads: [[`p${version}`, "text"]] });
  if ((await store.commit(commit)) === "committed") console.log(version);
}
await Promise.all(stores.map((each) => each.close()));
