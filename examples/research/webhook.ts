import { Hono } from "hono";
import type { Harness } from "pawl";
import { z } from "zod";

// Pawl checks `forecast` against the tool's `output`.
const Delivery = z.object({ token: z.string(), forecast: z.unknown() });

/** Senders deliver again until they get a 2xx, so a repeat is a success too. */
const STATUS = { recorded: 200, already_completed: 200, invalid: 422, expired: 410, not_found: 404 } as const;

/** Takes the cluster's results. The token can't be guessed, so it is all the proof that a sender needs. */
export function webhook(harness: Pick<Harness, "complete">): Hono {
  return new Hono().post("/", async (c) => {
    const { data } = Delivery.safeParse(await c.req.json().catch(() => undefined));
    const answer = data ? await harness.complete(data.token, { output: data.forecast }) : "invalid";
    return c.text(answer, STATUS[answer]);
  });
}
