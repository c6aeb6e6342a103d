// `pawl/chat` imports no version of `ai`, so only this shows that its types fit both.

import * as ai6 from "ai";
import * as ai7 from "ai-7";
import { chatClient } from "pawl/chat";
import type { ChatData } from "pawl/http";

export async function onVersion6(chat: ai6.AbstractChat<ai6.UIMessage<unknown, ChatData>>) {
  const { transport, sendAutomaticallyWhen, watch, load } = chatClient<(typeof chat.messages)[number]>({
    api: "/chat",
  });
  const { messages } = await load(chat.id);
  watch(chat);
  const init = { messages, transport: new ai6.DefaultChatTransport(transport), sendAutomaticallyWhen };
  return init satisfies ai6.ChatInit<(typeof messages)[number]>;
}

export function onVersion7(chat: ai7.AbstractChat<ai7.UIMessage>) {
  const { transport, sendAutomaticallyWhen, watch } = chatClient({ api: "/chat", headers: async () => ({ a: "b" }) });
  watch(chat);
  return {
    transport: new ai7.DefaultChatTransport(transport),
    sendAutomaticallyWhen,
  } satisfies ai7.ChatInit<ai7.UIMessage>;
}
