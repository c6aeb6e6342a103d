import type { z } from "zod";
import type { Client } from "../../runtime/api/client.ts";
import type { Login, Settings } from "./options.ts";
import type { Detail } from "./views.ts";

/** One authenticated request. `client` is the harness confined to the caller, and the source of all that they get. */
export interface Visit {
  client: Client;
  /**
   * The view of the caller's whole tenant. It serves only to learn a run's workflow, so as to hide the run, to
   * read the questions, answers and client tools' calls of a run that `client` has shown to be the caller's, and to find
   * the request that the caller's own correction opened.
   */
  tenantView(): Pick<Client, "get" | "history" | "tree" | "payloads">;
  /** The caller's view without their roles, in which even an admin finds only the runs that they requested. */
  requesterView(): Delivery["client"];
  login: Login;
  detail: Detail;
  settings: Settings;
  signal: AbortSignal;
}

/** A request that brings a deferred call's token. Without a login, `client` is the harness itself. */
export interface Delivery {
  client: Pick<Client, "get" | "history" | "tree" | "complete" | "defectInCompletion">;
  settings: Settings;
}

type Parameters<Path> = Path extends `${string}{${infer Name}}${infer Rest}` ? Name | Parameters<Rest> : never;

/** Routing, validation and the OpenAPI document all read this one description. */
export interface Endpoint<
  From = Visit,
  Path extends string = string,
  Query = unknown,
  Headers = unknown,
  Body = unknown,
> {
  id: string;
  summary: string;
  path: Path;
  query?: z.ZodObject & z.ZodType<Query>;
  headers?: z.ZodObject & z.ZodType<Headers>;
  /** An endpoint with a body is a POST, and any other a GET. */
  body?: z.ZodType<Body>;
  /** Its body may have files as data URLs, up to `maxChatBytes`. */
  takesFiles?: boolean;
  /** It needs no login. */
  isOpen?: boolean;
  /** By status: what it means, and the schema of its JSON. */
  responses: Record<number, [meaning: string, content?: z.ZodType | "text/event-stream"]>;
  handle(
    visit: From,
    given: { path: Record<Parameters<Path>, string>; query: Query; headers: Headers; body: Body },
  ): Promise<Response> | Response;
}

export function endpoint<Path extends string, Query, Headers, Body>(
  description: Endpoint<Visit, Path, Query, Headers, Body>,
): Endpoint {
  return description as Endpoint;
}

export function openEndpoint<Path extends string, Query, Headers, Body>(
  description: Endpoint<Delivery, Path, Query, Headers, Body>,
): Endpoint<Delivery> {
  return { ...description, isOpen: true } as Endpoint<Delivery>;
}

export function methodOf({ body }: Pick<Endpoint, "body">): "GET" | "POST" {
  return body ? "POST" : "GET";
}
