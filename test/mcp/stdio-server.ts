import { appendFileSync } from "node:fs";
import { McpServer } from "@modelcontextprotocol/server";
import { StdioServerTransport } from "@modelcontextprotocol/server/stdio";
import { z } from "zod";

// Appends each note to the file that it is given, and then ends the call in the way that it is asked to.
const server = new McpServer({ name: "notes", version: "1.0.0" });
server.registerTool(
  "notes.add",
  {
    inputSchema: z.object({ note: z.string(), ending: z.enum(["answer", "throw", "die"]) }),
    outputSchema: z.object({ added: z.string() }),
  },
  ({ note, ending }) => {
    appendFileSync(process.argv[2], `${note}\n`);
    if (ending === "throw") throw new Error("The index could not be updated.");
    if (ending === "die") process.kill(process.pid, "SIGKILL");
    return { content: [], structuredContent: { added: note } };
  },
);
await server.connect(new StdioServerTransport());
