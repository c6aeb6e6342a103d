import { type Context, Hono } from "hono";
import { z } from "zod";
import type { Awaitable } from "../../base/awaitable.ts";
import { validate } from "../../base/options.ts";
import { bounded } from "../../base/schemas/bounded-schema.ts";
import { describeDefects } from "../../base/schemas/schema.ts";
import { ADMIN_ROLE } from "../../run/approval.ts";
import { callerSchema, nameSchema } from "../../runtime/api/access.ts";
import type { Harness, Shift } from "../../runtime/harness.ts";
import { decide, listApprovals, summariseApprovals } from "./approvals.ts";
import { chatChanges, loadChat, resumeChat, sendChat } from "./chat/endpoints.ts";
import { completeCall } from "./completions.ts";
import { type Delivery, type Endpoint, methodOf } from "./endpoint.ts";
import { isJsonType, readJson } from "./json.ts";
import { freeOnce, getOnce } from "./once.ts";
import { openApi } from "./openapi.ts";
import { type HandlerOptions, type Login, type Settings, settingsOf } from "./options.ts";
import { Problem, problemOf } from "./problems.ts";
import { streamRun } from "./run-stream.ts";
import {
  answerRun,
  cancelRun,
  getConfig,
  getHistory,
  getRun,
  getTree,
  listRuns,
  reconcileRun,
  startRun,
  steerRun,
} from "./runs.ts";
import { eraseActor, eraseThread, getThreadMessages, getTranscript, listThreads } from "./threads.ts";

export type Handler = (request: Request) => Promise<Response>;

type Env<From> = { Bindings: { visit: From } };

// biome-ignore format: a list of names.
const ENDPOINTS = [
  startRun, listRuns, getRun, getHistory, getTree, streamRun, cancelRun, answerRun, steerRun, reconcileRun,
  listApprovals, summariseApprovals, decide, getConfig, sendChat, loadChat, chatChanges, resumeChat,
  listThreads, getThreadMessages, getTranscript, eraseThread, eraseActor, getOnce, freeOnce,
];

const NO_QUERY = z.strictObject({});
const loginSchema = callerSchema().extend({ actor: nameSchema() });

/** Whatever the host's function throws is the server's fault, even a `PawlError` that would pass for the caller's. */
async function askHost<T>(name: string, work: () => Awaitable<T>): Promise<T> {
  try {
    return await work();
  } catch (cause) {
    throw new Error(`\`${name}\` threw.`, { cause });
  }
}

async function loginOf({ authenticate }: Settings, request: Request): Promise<Login> {
  const given = await askHost("authenticate", () => authenticate(request));
  // With no actor, the harness would give the view of the whole tenant.
  if (!given || (typeof given === "object" && !given.actor)) throw new Problem("unauthenticated");
  return validate(loginSchema, given, "`authenticate` must give { actor, tenant?, roles? }.");
}

function valid(schema: z.ZodType | undefined, value: unknown, whole: string): unknown {
  const { data, error } = bounded(schema)?.safeParse(value) ?? {};
  if (error) throw new Problem("invalid_request", describeDefects(error.issues, whole));
  return data;
}

async function serve<From extends Delivery>(
  endpoint: Endpoint<From>,
  { req, env }: Context<Env<From>>,
): Promise<Response> {
  const { maxBodyBytes, maxChatBytes } = env.visit.settings;
  const withFiles = endpoint.takesFiles ? maxChatBytes : maxBodyBytes;
  return endpoint.handle(env.visit, {
    path: req.param(),
    query: valid(endpoint.query ?? NO_QUERY, req.query(), "query"),
    headers: valid(endpoint.headers, req.header(), "headers"),
    body: endpoint.body && valid(endpoint.body, await readJson(req.raw, maxBodyBytes, withFiles), "body"),
  });
}

function routerOf<From extends Delivery>({ basePath }: Settings, endpoints: Endpoint<From>[]): Hono<Env<From>> {
  const app = new Hono<Env<From>>();
  for (const endpoint of endpoints) {
    const path = basePath + endpoint.path.replaceAll(/{(\w+)}/g, ":$1");
    const method = methodOf(endpoint);
    app.on(method, path, (context) => {
      if (method === "POST" && !isJsonType(context.req.header("content-type")))
        throw new Problem("unsupported_media_type");
      return serve(endpoint, context);
    });
    app.all(path, () => new Problem("method_not_allowed").toResponse({ allow: method }));
  }
  app.notFound(() => new Problem("not_found").toResponse());
  app.onError((error) => Promise.reject(error));
  return app;
}

/** Serves a harness's runs to those who log in, each confined to what is theirs. */
export function createHandler(harness: Harness, options: HandlerOptions): Handler {
  const settings = settingsOf(harness, options);
  const router = routerOf(settings, [...ENDPOINTS, openApi([...ENDPOINTS, completeCall])]);
  // A router of its own, so that no path can lead a request without a login to any other endpoint.
  const openRouter = routerOf(settings, [completeCall]);

  async function route(client: Harness | Shift, request: Request): Promise<Response> {
    if (new URL(request.url).pathname === settings.basePath + completeCall.path)
      return openRouter.fetch(request, { visit: { client, settings } });
    const login = await loginOf(settings, request);
    const { signal } = request;
    const detail = await askHost("detail", () => settings.detail(login));
    const tenantView = () => client.as({ ...login, roles: [ADMIN_ROLE] });
    const requesterView = () => client.as({ ...login, roles: [] });
    const visit = { login, client: client.as(login), tenantView, requesterView, detail, settings, signal };
    return router.fetch(request, { visit });
  }

  /** The host is asked first, so that no work begins which it would not wait for. */
  async function routeInShift(waitUntil: NonNullable<Settings["waitUntil"]>, request: Request): Promise<Response> {
    const shift = harness.shift({ deadlineMs: settings.deadlineMs });
    let finish = (): void => {};
    const finished = new Promise<void>((resolve) => (finish = () => resolve(shift.finish())));
    // Its result is not awaited, since some hosts give the promise back.
    const ask = (): void => {
      waitUntil(finished);
    };
    return askHost("waitUntil", ask)
      .then(() => route(shift, request))
      .finally(finish);
  }

  return async (request) => {
    const { waitUntil, onError } = settings;
    const response = await (waitUntil ? routeInShift(waitUntil, request) : route(harness, request)).catch(
      // A caller who hung up is no fault of the server's.
      (error: unknown) => problemOf(error, request.signal.aborted ? () => {} : onError).toResponse(),
    );
    // Each answer is for one caller. Compression would hold a stream back.
    response.headers.set("cache-control", "no-store, no-transform");
    response.headers.set("x-content-type-options", "nosniff");
    return response;
  };
}
