import { Client as Client2 } from "@modelcontextprotocol/client";
import { Client as Client1 } from "@modelcontextprotocol/sdk/client/index.js";
import { InMemoryTransport as Memory1 } from "@modelcontextprotocol/sdk/inMemory.js";
import { Server as Server1 } from "@modelcontextprotocol/sdk/server/index.js";
import { CallToolRequestSchema, ListToolsRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { InMemoryTransport as Memory2, Server as Server2 } from "@modelcontextprotocol/server";
import { createHarness, memoryStore, workflow } from "pawl";
import { type McpOptions, mcpTools } from "pawl/mcp";
import { manualClock, scriptedModel } from "pawl/testing";
import { onTestFinished } from "vitest";
import { z } from "zod";

export const VERSIONS = ["1.x", "2.x"];
export const ABOUT = { name: "test", version: "1.0.0" };

export const definition = (name: string, more: object = {}) => ({
  name,
  description: `Does ${name}`,
  inputSchema: { type: "object", properties: { text: { type: "string" } } },
  ...more,
});
export const said = (text: string, more: object = {}) => ({ content: [{ type: "text", text }], ...more });

/** A real client and a real server of one version. Tests change `server` to change what it lists and answers. */
export async function connect(version: string, tools: any[]) {
  const server = {
    tools,
    calls: [] as any[],
    list: (_cursor: string | undefined): any => ({ tools: server.tools }),
    answer: (_params: any, _signal: AbortSignal): any => said("done"),
  };
  const list = ({ params }) => server.list(params?.cursor);
  const call = ({ params }, extra) => {
    server.calls.push(params);
    return server.answer(params, extra.signal ?? extra.mcpReq.signal);
  };
  const isOld = version === "1.x";
  const real: any = new (isOld ? Server1 : Server2)(ABOUT, { capabilities: { tools: {} } });
  real.setRequestHandler(isOld ? ListToolsRequestSchema : "tools/list", list);
  real.setRequestHandler(isOld ? CallToolRequestSchema : "tools/call", call);
  const [near, far] = (isOld ? Memory1 : Memory2).createLinkedPair();
  const client = new (isOld ? Client1 : Client2)(ABOUT);
  await real.connect(far);
  await client.connect(near);
  onTestFinished(() => client.close());
  return { client, server };
}

export function agent(client, options: McpOptions, script, { budget, ...more }: any = {}) {
  const flow = workflow({
    id: "agent",
    input: z.string(),
    prompt: (text) => text,
    budget,
    dynamicTools: ({ signal }) => mcpTools(client, { ...options, signal }),
  });
  const model = scriptedModel(script);
  const clock = manualClock();
  const store = memoryStore();
  const harness = createHarness({ workflows: [flow], model, clock, store, approver: () => "approve", ...more });
  return { flow, model, clock, harness, run: (): Promise<any> => harness.run(flow, "Go") };
}

export const approval = ({ digest }) => ({
  digest,
  decision: "approve" as const,
  reviewer: { id: "reviewer", roles: ["approver"] },
});
