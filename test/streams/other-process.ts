// Run as a child: reads a run's stream after a cursor and prints each item, or cancels the run.

import { createHarness, workflow } from "pawl";
import { scriptedModel } from "pawl/testing";
import { z } from "zod";
import { openStore } from "../support/store-description.ts";

const { store, runId, action, after } = JSON.parse(process.argv[2]!);
const talk = workflow({ id: "talk", input: z.string(), prompt: (text) => text, stream: true });
const harness = createHarness({ workflows: [talk], model: scriptedModel([]), store: openStore(store) });
if (action === "cancel") await harness.cancel(runId);
else for await (const item of harness.stream(runId, { after })) console.log(JSON.stringify(item));
await harness.close();
