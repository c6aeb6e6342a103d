// A worker as a user would write it. Its model says when it is called, and answers once the parent says so.

import { once } from "node:events";
import { createHarness, workflow } from "pawl";
import { scriptedModel } from "pawl/testing";
import { z } from "zod";
import { openStore } from "../support/store-description.ts";
import { openQueue } from "./queue-description.ts";

const { where, hasQueue, leaseMs } = JSON.parse(process.argv[2]!);

const model = scriptedModel(async ({ text }) => {
  process.send!("called");
  await once(process, "message");
  return text;
});
const echo = workflow({ id: "echo", input: z.string(), prompt: (text) => text });
const store = openStore(where);
const queue = hasQueue ? openQueue(where, store) : undefined;
const harness = createHarness({ workflows: [echo], model, store, queue, leaseMs });

harness.work({ concurrency: 1 });
process.once("SIGTERM", () => {
  void harness.close();
  process.send!("closing");
});
