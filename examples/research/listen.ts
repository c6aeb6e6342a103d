import { serve } from "@hono/node-server";
import type { Hono } from "hono";

/** Serves an app on a free port that only this machine can reach. */
export function listen({ fetch }: Hono): Promise<{ url: string; close(): void }> {
  return new Promise((resolve) => {
    const server = serve({ fetch, hostname: "127.0.0.1", port: 0 }, ({ port }) =>
      resolve({ url: `http://127.0.0.1:${port}`, close: () => void server.close() }),
    );
  });
}
