// Questions to a server that it may refuse to answer. Managed servers rename commands or deny them.

import type { Redis } from "ioredis";
import { messageOf } from "../../base/errors.ts";

/** Any failure but a refusal says nothing about the server's settings, and is thrown. */
export async function unlessForbidden<T>(reply: Promise<T>): Promise<T | undefined> {
  try {
    return await reply;
  } catch (error) {
    if (/^(NOPERM|ERR (?!max number of clients|AUTH|invalid password))/.test(messageOf(error))) return undefined;
    throw error;
  }
}

export async function allows(server: Redis, command: string, ...args: number[]): Promise<boolean> {
  return (await unlessForbidden(server.call(command, ...args))) !== undefined;
}

/** A map comes as a flat list of pairs, unless the client asks for RESP3 shapes. */
export function mapIn<Value>(reply: unknown): Record<string, Value | undefined> {
  if (!Array.isArray(reply)) return (reply ?? {}) as Record<string, Value>;
  return Object.fromEntries(reply.flatMap((name: string, at) => (at % 2 === 0 ? [[name, reply[at + 1]]] : [])));
}

/** One line of what INFO reports. */
export function fieldIn(report: string, name: string): string | undefined {
  return new RegExp(`^${name}:(.*)$`, "m").exec(report)?.[1];
}
