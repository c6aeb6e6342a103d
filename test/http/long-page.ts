import { expect, onTestFinished } from "vitest";
import { agency } from "./agency.ts";
import { type Chat, type PageOptions, SDKS } from "./chat-client.ts";

/** For `describe.each`: both versions of the SDK, with the stock transport and with `pawl/chat`. */
export const PAGES = SDKS.flatMap((sdk) => [false, true].map((helped) => ({ ...sdk, helped })));

export const finished = (words = "") => expect.stringMatching(new RegExp(`Finished: .*${words}`));

/** Until the chat has sent all that it sends by itself. A page that would send without end fails here. */
export async function atRest(chat: Chat): Promise<void> {
  for (let quiet = 0; quiet < 3; ) {
    await new Promise(setImmediate);
    quiet = ["submitted", "streaming"].includes(chat.status) || chat.traffic.unanswered > 0 ? 0 : quiet + 1;
    expect(chat.traffic.requests).toBeLessThan(30);
  }
}

export const partsOf = ({ tools }: Chat) => tools.map(({ type, state }) => `${type.slice("tool-".length)} ${state}`);

export async function longPage(sdk: (typeof PAGES)[number], options?: Parameters<typeof agency>[0]) {
  const shop = await agency(options);
  const { helped } = sdk;

  function open(more: PageOptions = {}, login = "user") {
    const chat = new sdk.Chat(shop.url, login, fetch, { helped, ...more });
    onTestFinished(() => chat.stop());
    return chat;
  }

  const load = async () => (await shop.send("user", "/chat/chat/chat-1")).body.messages;

  /** What each kind of page does to hear of what has happened without it. */
  async function catchUp(chat: Chat) {
    await (helped ? chat.client.refresh(chat) : chat.resumeStream());
    await atRest(chat);
  }

  async function reload(more?: PageOptions) {
    const messages = await load();
    await sdk.validateUIMessages({ messages });
    const chat = open({ ...more, messages: helped ? [] : messages });
    await catchUp(chat);
    return chat;
  }

  async function say(chat: Chat, text: string) {
    await chat.sendMessage({ text });
    await atRest(chat);
  }

  async function give(chat: Chat, { toolCallId }: { toolCallId: string }, outcome: object) {
    await chat.addToolOutput({ tool: "any", toolCallId, ...outcome } as Parameters<Chat["addToolOutput"]>[0]);
    await atRest(chat);
  }

  async function decide(chat: Chat, approved: boolean) {
    for (const { state, approval } of chat.tools)
      if (state === "approval-requested") await chat.addToolApprovalResponse({ id: approval.id, approved });
    await atRest(chat);
  }

  return { ...shop, open, load, catchUp, reload, say, give, decide };
}
