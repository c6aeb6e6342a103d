import { tool, workflow } from "pawl";
import { reply } from "pawl/testing";
import { expect, test } from "vitest";
import { z } from "zod";
import { rig } from "../rig.ts";

const MEMO = Buffer.from("INTERNAL: the café closes.");
const BASE64 = MEMO.toString("base64");
const inputGuards = { internal_text: ({ text }) => !text.includes("INTERNAL: the café") };
const common = { id: "reader", input: z.string(), inputGuards };
const blocked = { status: "rejected", reason: { code: "internal_text" } };

function attaching(mediaType: string, data: unknown) {
  const prompt = () => [{ role: "user", content: [{ type: "file", mediaType, data }] }] as never;
  return rig(workflow({ ...common, prompt }), ["Read."]);
}

test.each([
  ["text/plain", BASE64],
  ["text/csv", new Uint8Array(MEMO)],
  ["application/json; charset=utf-8", BASE64],
  ["application/atom+xml", BASE64],
  ["application/octet-stream", `data:text/markdown,${encodeURIComponent(String(MEMO))}`],
  ["text/plain", { type: "text", text: String(MEMO) }],
])("an input guard reads an attached file of %s", async (mediaType, data) => {
  const { run, model } = attaching(mediaType, data);
  expect(await run()).toMatchObject(blocked);
  expect(model.calls).toEqual([]);
});

test("the bytes of other files are not taken for text", async () => {
  expect(await attaching("application/pdf", BASE64).run()).toMatchObject({ status: "accepted" });
});

test("an input guard reads a text file in a tool's result", async () => {
  const open = tool({
    input: z.object({}),
    risk: "read",
    run: () => "memo.txt",
    toModelOutput: () => ({ type: "content", value: [{ type: "file-data", mediaType: "text/plain", data: BASE64 }] }),
  });
  const { run, model } = rig(workflow({ ...common, prompt: String, tools: { open } }), [reply.call("open"), "Read."]);
  expect(await run()).toMatchObject(blocked);
  expect(model.calls).toHaveLength(1);
});
