import { Client } from "@modelcontextprotocol/client";
import { InMemoryTransport, McpServer } from "@modelcontextprotocol/server";
import { z } from "zod";

/** What this process has posted. */
export const posts: string[] = [];

/** An MCP server with one tool. It runs in this process, so that the example has nothing to start or stop. */
function chatServer(): McpServer {
  const server = new McpServer({ name: "team-chat", version: "1.0.0" });
  server.registerTool(
    "notifyTeam",
    { description: "Post a message in the support team's channel", inputSchema: z.object({ text: z.string() }) },
    ({ text }) => {
      posts.push(text);
      return { content: [{ type: "text", text: "Posted." }] };
    },
  );
  return server;
}

async function connect(): Promise<Client> {
  const [near, far] = InMemoryTransport.createLinkedPair();
  const client = new Client({ name: "support", version: "1.0.0" });
  await chatServer().connect(far);
  await client.connect(near);
  return client;
}

let connection: Promise<Client> | undefined;

export const teamChat = (): Promise<Client> => (connection ??= connect());
