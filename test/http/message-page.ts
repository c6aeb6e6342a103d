import type { Detail } from "pawl/http";
import { expect } from "vitest";
import type { SDKS } from "./chat-client.ts";
import { site } from "./site.ts";

export const PATIENT = { timeout: 60_000 };

type Options = NonNullable<Parameters<typeof site>[0]> & { detail?: Detail };

/** A stock chat page on one version of the AI SDK, and a manager. */
export async function page(sdk: (typeof SDKS)[number], { detail = "outcome", ...options }: Options = {}) {
  const shop = await site({ ...options, handler: { detail: () => detail, ...options.handler } });
  const chat = new sdk.Chat(shop.url);

  async function managerDecides(ruling: object) {
    const [{ id, digest, runId }] = (await shop.send("manager", "/approvals")).body.approvals;
    expect((await shop.send("manager", `/approvals/${id}/decision`, { digest, ...ruling })).status).toBe(200);
    await shop.harness.wait(runId);
  }

  async function load() {
    const { messages } = (await shop.send("user", "/chat/chat/chat-1")).body;
    await sdk.validateUIMessages({ messages });
    return messages.at(-1);
  }

  /** Replays the last message, which must then be just what loading the chat gives. */
  async function resume() {
    await chat.resumeStream();
    expect(await load()).toEqual(JSON.parse(JSON.stringify(chat.lastMessage)));
  }

  const parts = (type: string): any[] => chat.lastMessage?.parts.filter((part) => part.type === type) ?? [];
  return { ...shop, chat, managerDecides, load, resume, parts };
}
