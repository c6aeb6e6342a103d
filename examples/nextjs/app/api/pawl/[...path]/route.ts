import { after } from "next/server";
import { createHandler, type Handler } from "pawl/http";
import { loginOf } from "@/lib/demo-login";
import { harness } from "@/lib/harness";

/** In seconds. Next.js reads it from the source, so it has to be a literal. */
export const maxDuration = 300;

let handler: Handler | undefined;

function handle(request: Request): Promise<Response> {
  handler ??= createHandler(harness(), {
    basePath: "/api/pawl",
    authenticate: ({ headers }) => loginOf(headers),
    // A clerk may see the arguments of their own runs' calls, so a refund's card keeps its amount.
    detail: () => "audit",
    waitUntil: after,
    // The host's clock also counts a cold start.
    deadlineMs: (maxDuration - 10) * 1_000,
  });
  return handler(request);
}

export { handle as GET, handle as POST };
