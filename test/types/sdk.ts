// What the AI SDK gives goes into Pawl, and what Pawl gives goes into the SDK, in both of its versions.

import { anthropic as anthropic6 } from "@ai-sdk/anthropic";
import * as ai6 from "ai";
import * as ai7 from "ai-7";
import { anthropic as anthropic7 } from "anthropic-4";
import { type Message, type PromptMessage, tool, workflow } from "pawl";
import { z } from "zod";

declare const said: Message[];
export const back: [ai6.ModelMessage[], ai7.ModelMessage[]] = [said, said];

const inputSchema = z.object({ city: z.string() });

export const on6 = workflow({
  id: "six",
  model: anthropic6("claude-sonnet-4-5"),
  input: z.array(z.custom<ai6.UIMessage>()),
  prompt: (messages) => ai6.convertToModelMessages(messages),
  tools: {
    weather: ai6.tool({
      inputSchema,
      strict: true,
      inputExamples: [{ input: { city: "Oslo" } }],
      execute: () => "Rain",
    }),
    search: anthropic6.tools.webSearch_20250305({}),
  },
  risks: { weather: "read", search: "read" },
});

export const on7 = workflow({
  id: "seven",
  model: anthropic7("claude-sonnet-4-5"),
  input: z.array(z.custom<ai7.UIMessage>()),
  prompt: (messages) => ai7.convertToModelMessages(messages),
  tools: {
    weather: ai7.tool({ description: () => "Forecast", inputSchema, execute: () => "Rain" }),
    bash: anthropic7.tools.bash_20250124({ execute: ({ command }) => command }),
  },
  risks: { weather: "read", bash: "write" },
});

export const camera = tool({
  input: z.object({}),
  risk: "read",
  run: () => ({ bytes: new Uint8Array() }),
  toModelOutput: ({ output }) => ({
    type: "content",
    value: [{ type: "file", data: output.bytes, mediaType: "image/png" }],
  }),
});

// @ts-expect-error There is no such kind of part.
export const misspelt: PromptMessage = { role: "user", content: [{ type: "txt", text: "Hi" }] };
