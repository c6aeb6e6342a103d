// Starts a run, and says when its model has been called. The model never answers.

import { createHarness, workflow } from "pawl";
import { manualClock, reply, scriptedModel } from "pawl/testing";
import { openStore } from "../../support/store-description.ts";
import { chat } from "../../visualizer/cases.ts";

const model = scriptedModel(() => (process.send!("called"), reply.hang()));
const hanging = workflow({ ...(chat.definition.options as any), model });
// Listening keeps the process alive, and ends it if the test is gone.
process.on("disconnect", () => process.exit(1));
await createHarness({ workflows: [hanging], store: openStore(JSON.parse(process.argv[2]!)), clock: manualClock() }).run(
  "chat",
  "Hello.",
);
