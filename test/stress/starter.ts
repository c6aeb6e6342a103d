// Starts its share of the runs with default settings, and says how they ended.

import { once } from "node:events";
import { createOpenAI } from "@ai-sdk/openai";
import { createHarness, workflow } from "pawl";
import { z } from "zod";
import { openStore } from "../support/store-description.ts";

const { where, baseURL, runs } = JSON.parse(process.argv[2]!);

const echo = workflow({ id: "echo", input: z.string(), prompt: (text) => text });
const model = createOpenAI({ baseURL, apiKey: "none" }).chat("test");
const harness = createHarness({ workflows: [echo], model, store: openStore(where) });

process.send!("ready");
await once(process, "message");
const started = await Promise.all(Array.from({ length: runs }, (_, at) => harness.start(echo, `Say ${at}.`)));
const statuses: string[] = [];
for (const { runId } of started) statuses.push((await harness.wait(runId)).status);
await harness.close();
process.send!(statuses, () => process.disconnect());
