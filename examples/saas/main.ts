import { fileURLToPath } from "node:url";
import { serve } from "@hono/node-server";
import { serveStatic } from "@hono/node-server/serve-static";
import { build } from "esbuild";
import { Hono } from "hono";
import { secureHeaders } from "hono/secure-headers";
import { createHandler } from "pawl/http";
import { authenticate, TENANTS } from "./demo-login.ts";
import harness, { description, ledger } from "./pawl.config.ts";

// A grant with the same id is made only once, however often the server starts.
for (const tenant of TENANTS) await ledger.grant(tenant, 50_000, { id: "welcome" });

// Bundled at each start, so that the example needs no build step.
const page = fileURLToPath(new URL("page", import.meta.url));
const { outputFiles } = await build({
  entryPoints: [`${page}/main.tsx`],
  bundle: true,
  minify: true,
  write: false,
  // This repository's package.json says that no file has side effects, which would drop page/no-eval.ts.
  ignoreAnnotations: true,
});

// With "audit", a customer sees the arguments of their own runs' calls, so the page can show a refund's amount.
const pawl = createHandler(harness, { basePath: "/api/pawl", authenticate, detail: () => "audit" });
const app = new Hono();

app.use(secureHeaders({ contentSecurityPolicy: { defaultSrc: ["'self'"], imgSrc: ["data:"] } }));
// Anyone can log in, so a page elsewhere must not reach this server by pointing its own name at loopback.
app.use(async (c, next) =>
  ["127.0.0.1", "localhost"].includes(new URL(c.req.url).hostname) ? next() : c.text("Use 127.0.0.1.", 403),
);
app.all("/api/pawl/*", (c) => pawl(c.req.raw));
app.get("/api/me", async (c) => {
  const login = authenticate(c.req.raw);
  if (!login?.tenant) return c.json({ title: "Log in first" }, 401);
  return c.json({ credits: (await ledger.balance(login.tenant)).available, description });
});
app.get("/main.js", (c) => c.body(outputFiles[0]?.text ?? "", 200, { "content-type": "text/javascript" }));
app.use(serveStatic({ root: `${page}/public` }));

// Expires requests, and finishes the runs that a restart interrupted.
harness.work();
serve({ fetch: app.fetch, hostname: "127.0.0.1", port: Number(process.env.PORT ?? 3000) }, ({ port }) =>
  console.log(`${description}\nOpen http://127.0.0.1:${port}`),
);
