/** What is read here of the AI SDK's `UIMessage`. Versions 6 and 7 both fit. */
export interface ChatMessage {
  id: string;
  role: string;
  metadata?: unknown;
  parts: readonly { type: string }[];
}

/** What is used here of the AI SDK's `Chat`, from any of its frameworks. */
export interface LiveChat<Message extends ChatMessage = ChatMessage> {
  readonly id: string;
  readonly status: string;
  messages: Message[];
  sendMessage(): Promise<void>;
  regenerate(options: { messageId: string; metadata: unknown }): Promise<void>;
  resumeStream(options?: { metadata?: unknown }): Promise<void>;
  clearError(): void;
}

export interface ApprovalResponse {
  id: string;
  approved?: boolean;
  reason?: string;
}

export interface ToolOutput {
  token: string;
  output?: unknown;
  errorText?: string;
}

interface Part {
  type: string;
  text?: string;
  state?: string;
  approval?: ApprovalResponse;
  output?: unknown;
  errorText?: string;
  providerExecuted?: boolean;
  callProviderMetadata?: { pawl?: { token?: string } };
  data?: { status?: string; on?: string };
}

const partsOf = ({ parts }: ChatMessage): readonly Part[] => parts;

export function runIdOf({ metadata }: ChatMessage): unknown {
  return (metadata as { runId?: unknown } | null | undefined)?.runId;
}

/** Whether a run in a thread wrote it, as the run's id tells. Other answers came from the page's own storage. */
export function isFromThread(message: ChatMessage): boolean {
  const runId = runIdOf(message);
  return message.role === "assistant" && typeof runId === "string" && runId.startsWith("run_t");
}

export function responsesIn(message: ChatMessage): ApprovalResponse[] {
  return partsOf(message).flatMap(({ state, approval }) =>
    state === "approval-responded" && approval
      ? { id: approval.id, approved: approval.approved, reason: approval.reason }
      : [],
  );
}

export function asksForApproval(message: ChatMessage): boolean {
  return partsOf(message).some(({ state }) => state === "approval-requested");
}

/** The calls that the page was given to run, until the server has acknowledged their outputs. */
export function clientCallsIn(message: ChatMessage): (Part & { token: string })[] {
  return partsOf(message).flatMap((part) => {
    const token = part.callProviderMetadata?.pawl?.token;
    return token === undefined || part.providerExecuted ? [] : { ...part, token };
  });
}

export function asksForOutput(message: ChatMessage): boolean {
  return clientCallsIn(message).some(({ state }) => state === "input-available");
}

export function outputsIn(message: ChatMessage): ToolOutput[] {
  return clientCallsIn(message).flatMap(({ token, state, output, errorText = "" }): ToolOutput[] => {
    if (state === "output-error") return [{ token, errorText }];
    return state === "output-available" ? [{ token, output }] : [];
  });
}

export function wordsIn(message: ChatMessage): string {
  return partsOf(message)
    .map(({ type, text }) => (type === "text" ? text?.trim() : ""))
    .join("");
}

/** How the message's run stood when it was written. A stream that broke off has not said. */
export function runOf(message: ChatMessage): Part["data"] {
  return partsOf(message).find(({ type }) => type === "data-run")?.data;
}

/** Whether the message may change without the user's writing anything. */
export function isOpen(message: ChatMessage): boolean {
  if (!isFromThread(message)) return false;
  const { status = "running", on } = runOf(message) ?? {};
  return status === "running" || (status === "waiting" && on !== "clarification");
}

/** Changes with whatever the user can do to a chat. */
export function outlineOf(messages: ChatMessage[]): string {
  return JSON.stringify(messages.map((message) => [message.id, partsOf(message).map(({ state }) => state)]));
}
