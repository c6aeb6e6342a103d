type Given<T> = T | (() => T | PromiseLike<T>);

export interface ServerOptions {
  /** The chat's endpoint, such as "/api/pawl/chat/support". */
  api: string;
  headers?: Given<Record<string, string> | Headers>;
  credentials?: "include" | "omit" | "same-origin";
  fetch?: typeof fetch;
}

export interface ChatPage<Message> {
  /** Oldest first. */
  messages: Message[];
  /** Present if there are older messages. Pass it as `before` to get them. */
  before?: string;
}

export interface Changes<Message> {
  updated: Message[];
  added: Message[];
}

/** Its message is the body of the response, as with the errors of the AI SDK's transport. */
export class Refusal extends Error {
  readonly status: number;

  constructor(status: number, body: string) {
    super(body);
    this.status = status;
  }
}

/** The server's store has no threads, so it can't give a chat. */
export const lacksThreads = (error: unknown): boolean => error instanceof Refusal && error.status === 501;

export async function read<T>(
  { api, headers, credentials, fetch: send = fetch }: ServerOptions,
  path: string[],
  query: Record<string, string | number | undefined>,
  signal?: AbortSignal,
): Promise<T> {
  const given = Object.entries(query).flatMap(([name, value]): [string, string][] =>
    value ? [[name, `${value}`]] : [],
  );
  const url = `${api}/${path.map(encodeURIComponent).join("/")}?${new URLSearchParams(given).toString()}`;
  const response = await send(url, {
    headers: typeof headers === "function" ? await headers() : headers,
    credentials,
    signal,
  });
  if (!response.ok) throw new Refusal(response.status, await response.text());
  return (await response.json()) as T;
}
