// LangGraph's prebuilt agent, which is `createAgent` of the langchain package.

import { BaseChatModel, type BindToolsInput } from "@langchain/core/language_models/chat_models";
import { AIMessage, type BaseMessage, ToolMessage } from "@langchain/core/messages";
import type { ChatResult } from "@langchain/core/outputs";
import { createAgent, providerStrategy, tool } from "langchain";
import { type Call, model } from "../model.ts";
import * as work from "../workloads.ts";
import { schema } from "./by-hand.ts";
import { newThread, postgresSaver } from "./langgraph.ts";

function toSpec(message: BaseMessage): Call["prompt"][number] {
  const text = message.content as string;
  if (ToolMessage.isInstance(message)) {
    const call = { toolCallId: message.tool_call_id, toolName: message.name! };
    return { role: "tool", content: [{ type: "tool-result", ...call, output: { type: "text", value: text } }] };
  }
  if (AIMessage.isInstance(message)) {
    const calls = message.tool_calls ?? [];
    return {
      role: "assistant",
      content: calls.map(({ id, name, args }) => ({ type: "tool-call", toolCallId: id!, toolName: name, input: args })),
    };
  }
  if (message.type === "system") return { role: "system", content: message.text };
  return { role: "user", content: [{ type: "text", text }] };
}

/** The shared model as a LangChain chat model. It does less than a provider's class, which also converts schemas. */
class SharedModel extends BaseChatModel {
  #tools: Call["tools"];

  _llmType(): string {
    return model.provider;
  }

  override bindTools(tools: BindToolsInput[]): this {
    this.#tools ??= tools.map((each) => ({ type: "function", name: (each as { name: string }).name, inputSchema: {} }));
    return this;
  }

  async _generate(messages: BaseMessage[]): Promise<ChatResult> {
    const { content } = await model.doGenerate({ prompt: messages.map(toSpec), tools: this.#tools });
    const text = content.find((part) => part.type === "text")?.text ?? "";
    const calls = content
      .filter((part) => part.type === "tool-call")
      .map(({ toolCallId, toolName, input }) => ({ id: toolCallId, name: toolName, args: JSON.parse(input) }));
    return { generations: [{ text, message: new AIMessage({ content: text, tool_calls: calls }) }] };
  }
}

export async function open({ address }: work.StoreSetup): Promise<work.Contestant> {
  const checkpointer = await postgresSaver(address);
  const agent = createAgent({
    model: new SharedModel({}),
    systemPrompt: work.INSTRUCTIONS.billing,
    tools: [tool(work.lookup, { name: "lookup", schema: schema.lookup })],
    responseFormat: providerStrategy(schema.answer),
    checkpointer,
  });

  return {
    async loop(ticket) {
      const messages = [{ role: "user", content: work.promptFor(ticket) }];
      return (await agent.invoke({ messages }, newThread())).structuredResponse;
    },
    close: () => checkpointer.end(),
  };
}
