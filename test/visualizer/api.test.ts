import { createHarness, memoryStore, tool, workflow } from "pawl";
import { reply, scriptedModel } from "pawl/testing";
import { expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { apiFor } from "../../visualizer/api/index.ts";
import { longWork } from "./long-work.ts";

function open(workflows: any[]) {
  const harness = createHarness({ workflows, store: memoryStore() });
  onTestFinished(harness.close);
  const api = apiFor(harness, {}, () => {});
  return { harness, get: async (path: string): Promise<any> => (await api.request(path)).json() };
}

test("the page is not given the token of a call that the requester's client completes", async () => {
  const { harness, get } = open(longWork);
  const { runId, pending } = (await harness.run("picker", { job: "One" })) as any;
  const report = await get(`/runs/${runId}`);
  expect(report.view.pending).toMatchObject([{ tool: "pick" }]);
  expect(JSON.stringify(report)).not.toContain(pending[0].token);
});

test.each([null, 0, false])("a tool's result of %s is shown as it was sent", async (value) => {
  const find = tool({ input: z.object({}), risk: "read", run: () => value });
  const model = scriptedModel([reply.call("find", {}), "Nothing."]);
  const { harness, get } = open([workflow({ id: "seek", input: z.string(), prompt: String, tools: { find }, model })]);
  const { runId } = await harness.run("seek", "Find it.");
  const { attempt } = (await harness.history(runId)).findLast(({ usage }) => usage);
  const { messages } = await get(`/runs/${runId}/calls/${attempt.id}`);
  expect(messages.at(-1).blocks).toMatchObject([{ kind: "result" }, { text: String(value) }]);
});

test.each([
  ["a call with no name", "assistant", { type: "tool-call", toolCallId: "a", input: {} }],
  ["a call whose name is a number", "assistant", { type: "tool-call", toolCallId: "a", toolName: 7, input: {} }],
  ["a result with no name", "tool", { type: "tool-result", toolCallId: "a", output: { type: "text", value: "x" } }],
  ["a file whose name is no text", "user", { type: "file", data: "AA==", mediaType: "a/b", filename: { toString: 1 } }],
  ["a role of its own", "constructor", { type: "text", text: "Hello." }],
])("a thread's message with %s is shown as JSON", async (_, role, part) => {
  const model = scriptedModel(() => "Hello.");
  const { harness, get } = open([workflow({ id: "talk", input: z.array(z.any()), prompt: (said) => said, model })]);
  const message = { role, content: [part] };
  await harness.run("talk", [message], { thread: "odd" });
  const [passage] = (await get("/threads/turns?id=odd")).turns[0].passages;
  const { blocks } = passage.whole ? await get(`/${passage.whole}`) : passage;
  expect(blocks).toMatchObject([{ kind: "code" }]);
  expect(JSON.parse(blocks[0].text)).toMatchObject({ role, content: [{ type: part.type }] });
});
