import { createHash, timingSafeEqual } from "node:crypto";
import { harness } from "@/lib/harness";

export const maxDuration = 300;

const hashOf = (text: string): Buffer => createHash("sha256").update(text).digest();

/** Vercel sends CRON_SECRET as a bearer token. While it is unset, nobody gets in. */
function isScheduler({ headers }: Request): boolean {
  const given = headers.get("authorization") ?? "";
  const secret = process.env.CRON_SECRET;
  return !!secret && timingSafeEqual(hashOf(given), hashOf(`Bearer ${secret}`));
}

/** Expires approvals, and carries on the runs that a request had no time for, or whose process was ended. */
export async function GET(request: Request): Promise<Response> {
  if (!isScheduler(request)) return new Response("Send CRON_SECRET as a bearer token.", { status: 401 });
  return Response.json(await harness().work({ once: true, deadlineMs: (maxDuration - 10) * 1_000 }));
}
