import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Client as Client2 } from "@modelcontextprotocol/client";
import { StdioClientTransport as Stdio2 } from "@modelcontextprotocol/client/stdio";
import { Client as Client1 } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport as Stdio1 } from "@modelcontextprotocol/sdk/client/stdio.js";
import { reply } from "pawl/testing";
import { expect, onTestFinished, test } from "vitest";
import { ABOUT, agent } from "./setup.ts";

test.each([
  ["1.x", Client1, Stdio1],
  ["2.x", Client2, Stdio2],
])(
  "client %s: a child process that answers, throws or dies after its write has written once",
  async (_, Client, Stdio) => {
    const folder = mkdtempSync(join(tmpdir(), "pawl-mcp-"));
    const notes = join(folder, "notes.txt");
    const client = new Client(ABOUT);
    onTestFinished(async () => {
      await client.close();
      rmSync(folder, { recursive: true });
    });
    const args = ["--import", "tsx", join(import.meta.dirname, "stdio-server.ts"), notes];
    await client.connect(new Stdio({ command: process.execPath, args }));

    // The model goes on asking until it has seen the note added.
    const add = (ending: string) =>
      agent(client, { risks: { "notes.add": "write" } }, ({ tools, text }) =>
        text.includes("added") ? "Done" : reply.call(tools[0].name, { note: ending, ending }),
      ).run();
    expect(await add("answer")).toMatchObject({ receipts: [{ tool: "notes.add", output: { added: "answer" } }] });
    expect(await add("throw")).toMatchObject({ on: "reconciliation" });
    expect(await add("die")).toMatchObject({ on: "reconciliation" });
    expect(readFileSync(notes, "utf8")).toBe("answer\nthrow\ndie\n");
  },
);
