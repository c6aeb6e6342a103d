import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { createRequire } from "node:module";
import type { AddressInfo } from "node:net";
import { dirname, join } from "node:path";
import { getRequestListener } from "@hono/node-server";
import { Hono, type MiddlewareHandler } from "hono";
import { bodyLimit } from "hono/body-limit";
import { timingSafeEqual } from "hono/utils/buffer";
import { messageOf, PawlError } from "../base/errors.ts";
import { isJsonType, json } from "../integrations/http/json.ts";
import { Problem } from "../integrations/http/problems.ts";
import type { Reviewer } from "../run/events.ts";
import type { Harness } from "../runtime/harness.ts";
import { apiFor } from "./api/index.ts";
import { MAX_BODY_BYTES } from "./api/queries.ts";
import { PAGE_STYLE } from "./chart/style.ts";
import { carryOn } from "./root.ts";

export interface StudioOptions {
  /** Default: any that is free. */
  port?: number;
  /** Who decides, until the page names someone else. */
  reviewer?: Partial<Reviewer>;
  /** Told when a run can't be carried on after a decision or another action. */
  onError?: (error: unknown) => void;
}

export interface Studio {
  /** With the token, as a fragment: a browser sends that to no server. */
  url: string;
  close(): Promise<void>;
}

/** Found from the package's root, so it is the same folder for the source and for the build. */
const PAGE_FOLDER = join(dirname(createRequire(import.meta.url).resolve("pawl/package.json")), "dist/studio");

const LOOPBACK = "127.0.0.1";

const FILES = {
  "index.html": "text/html",
  "main.js": "text/javascript",
  "style.css": "text/css",
  "icon.svg": "image/svg+xml",
};

const HEADERS = {
  "content-security-policy":
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
  "cache-control": "no-store",
  "cross-origin-opener-policy": "same-origin",
  "cross-origin-resource-policy": "same-origin",
  "referrer-policy": "no-referrer",
  "x-content-type-options": "nosniff",
};

const STATUSES: Record<string, number> = {
  invalid_argument: 400,
  run_not_found: 404,
  not_recorded: 404,
  run_is_live: 409,
  not_forkable: 409,
  unknown_workflow: 409,
  payload_erased: 410,
  limit_exceeded: 413,
};

const refusal = (status: number, message: string): Response => json({ message }, status);

/** Another site can point a name of its own at this address, or post to it from its own page. */
const onlyFromHere: MiddlewareHandler = async ({ req }, next) => {
  const [host = "", origin] = [req.header("host"), req.header("origin")];
  if (!/^(127\.0\.0\.1|localhost)(:\d+)?$/.test(host)) return refusal(403, `Open the studio at ${LOOPBACK}.`);
  if (origin !== undefined && origin !== `http://${host}`) return refusal(403, "Only the studio's own page may ask.");
  return next();
};

const onlyWith =
  (token: string): MiddlewareHandler =>
  async ({ req }, next) => {
    if (!(await timingSafeEqual(req.header("authorization") ?? "", `Bearer ${token}`)))
      return refusal(401, "Open the link that `pawl studio` printed. Each start makes a new one.");
    if (req.method === "POST" && !isJsonType(req.header("content-type")))
      return refusal(415, "Send the header Content-Type: application/json.");
    return next();
  };

async function pageApp(): Promise<Hono> {
  const app = new Hono();
  const serve = (path: string, type: string, text: string): unknown =>
    app.get(path, () => new Response(text, { headers: { "content-type": `${type}; charset=utf-8` } }));
  for (const [name, type] of Object.entries(FILES)) {
    const text = await readFile(join(PAGE_FOLDER, name), "utf8").catch((cause: unknown) => {
      throw new PawlError("invalid_definition", "The studio's page is not built. Run `npm run build`.", { cause });
    });
    serve(name === "index.html" ? "/" : `/${name}`, type, text);
  }
  serve("/chart.css", "text/css", PAGE_STYLE);
  return app;
}

/** Serves the studio on loopback. Closing it leaves the harness open. */
export async function startStudio(harness: Harness, options: StudioOptions = {}): Promise<Studio> {
  const { port = 0, reviewer = {}, onError = console.error } = options;
  const token = randomBytes(32).toString("base64url");
  const closing = new AbortController();
  const setGoing = (runId: string): void =>
    void carryOn(harness, runId, closing.signal)
      .catch((error: unknown) => closing.signal.aborted || onError(error))
      // If the hook itself fails, there is nobody left to tell.
      .catch(() => {});

  const app = new Hono()
    .use(async (context, next) => {
      await next();
      for (const [name, value] of Object.entries(HEADERS)) context.res.headers.set(name, value);
    })
    .use(onlyFromHere)
    .use("/api/*", onlyWith(token))
    .use(
      bodyLimit({ maxSize: MAX_BODY_BYTES, onError: () => refusal(413, "The body is over 1 MiB. Nothing was done.") }),
    )
    .route("/api", apiFor(harness, reviewer, setGoing))
    .route("/", await pageApp())
    .notFound(() => refusal(404, "The studio has nothing at this path."))
    .onError((error) =>
      error instanceof Problem
        ? refusal(error.body.status, `${error.message}. ${error.body.detail ?? ""}`.trim())
        : refusal(STATUSES[(error as PawlError).code] ?? 500, error.message),
    );

  // The user's config shares this process, and keeps Node's own Request and Response.
  const listener = getRequestListener(app.fetch, { overrideGlobalObjects: false });
  const server = createServer((request, response) => void listener(request, response)).listen(port, LOOPBACK);
  await once(server, "listening").catch((cause: unknown) => {
    throw new PawlError("invalid_argument", `Port ${port} can't be used. Choose another. ${messageOf(cause)}`, {
      cause,
    });
  });

  return {
    url: `http://${LOOPBACK}:${(server.address() as AddressInfo).port}/#token=${token}`,
    async close() {
      closing.abort();
      const closed = once(server.close(), "close");
      server.closeAllConnections();
      await closed;
    },
  };
}
