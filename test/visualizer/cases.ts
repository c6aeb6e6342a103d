// Runs that a studio has to make sense of, each on a scripted model of its own.

import { crc32, deflateSync } from "node:zlib";
import { tool, workflow } from "pawl";
import { reply, type ScriptedCall, scriptedModel } from "pawl/testing";
import { z } from "zod";

export const HTML = '<img src="http://127.0.0.1:1/pixel"><b>bold</b>';

/** A PNG of one colour. */
function pngOf(width: number, height: number, colour: number[]): Buffer {
  const word = (value: number) => Buffer.from(new Uint32Array([value]).buffer).reverse();
  const chunk = (type: string, data: Buffer) => {
    const body = Buffer.concat([Buffer.from(type), data]);
    return Buffer.concat([word(data.length), body, word(crc32(body))]);
  };
  const row = [0, ...Array.from({ length: width }, () => colour).flat()];
  return Buffer.concat([
    Buffer.from("89504e470d0a1a0a", "hex"),
    chunk("IHDR", Buffer.concat([word(width), word(height), Buffer.from([8, 2, 0, 0, 0])])),
    chunk("IDAT", deflateSync(Buffer.from(Array.from({ length: height }, () => row).flat()))),
    chunk("IEND", Buffer.alloc(0)),
  ]);
}

const hasResult = ({ prompt }: ScriptedCall) => prompt.some(({ role }) => role === "tool");
const text = { input: z.string(), prompt: (said: string) => said };

const zoom = tool({
  input: z.object({ on: z.string() }),
  risk: "read",
  run: () => ({ png: pngOf(120, 80, [0, 128, 0]).toString("base64") }),
  toModelOutput: ({ output }) => ({
    type: "content",
    value: [{ type: "file", data: output.png, mediaType: "image/png" }],
  }),
});

/** Sends a photo, a drawing with a script in it and the address of an image, and gets another image from a tool. */
export const claim = workflow({
  id: "claim",
  input: z.object({ note: z.string(), address: z.string() }),
  instructions: "Assess the damage.",
  prompt: ({ note, address }) => [
    {
      role: "user",
      content: [
        { type: "text", text: note },
        { type: "image", image: new Uint8Array(pngOf(240, 120, [200, 60, 40])) },
        { type: "image", image: btoa("<svg><script>document.title=1</script></svg>"), mediaType: "image/svg+xml" },
        { type: "image", image: new URL(address) },
      ],
    },
  ],
  tools: { zoom },
  model: Object.assign(
    scriptedModel((call) =>
      hasResult(call) ? `The lid is cracked.\n"Replace" it. ${HTML}` : reply.call("zoom", { on: "lid" }),
    ),
    { supportedUrls: { "image/*": [/./] } },
  ),
});

export const digest = workflow({
  id: "digest",
  ...text,
  output: z.object({ summary: z.string(), topics: z.array(z.string()) }),
  fallback: {
    label: "excerpt",
    lost: ["summary", "topics"],
    notice: "This is the opening, not a summary.",
    output: z.object({ excerpt: z.string() }),
    run: ({ input }) => ({ excerpt: input.slice(0, 40) }),
  },
  model: scriptedModel(() => reply.httpError(402)),
});

export const booking = workflow({
  id: "booking",
  ...text,
  requires: { day: (_, { answers }) => answers.length > 0 || "Which day?" },
  model: scriptedModel((call) => `Booked: ${call.text.split("\n").at(-1)}`),
});

export const chat = workflow({
  id: "chat",
  ...text,
  instructions: "Be brief.",
  model: scriptedModel(({ prompt }) => `That was message ${prompt.filter(({ role }) => role === "user").length}.`),
});
