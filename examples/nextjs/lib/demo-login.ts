import type { Login } from "pawl/http";

// NOT A REAL LOGIN: it takes every visitor for the same clerk. In your app, look up a session here.

const LOOPBACK = /^(127\.0\.0\.1|localhost)(:\d+)?$/;

/** Lets nobody in, except under `next dev` on this machine, or with DEMO_LOGIN=anyone. */
export function loginOf(headers: Pick<Headers, "get">): Login | undefined {
  // A page elsewhere can point its own name at loopback, so the name is checked too.
  const isDeveloper = process.env.NODE_ENV === "development" && LOOPBACK.test(headers.get("host") ?? "");
  return isDeveloper || process.env.DEMO_LOGIN === "anyone" ? { actor: "demo-clerk" } : undefined;
}
