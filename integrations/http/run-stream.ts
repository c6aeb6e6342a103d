import { z } from "zod";
import type { StreamItem } from "../../runtime/api/interleaver.ts";
import { CURSOR } from "../../runtime/api/interleaver.ts";
import type { StreamOptions } from "../../runtime/api/stream.ts";
import { ASIDES, type Aside, asidesFor } from "./asides.ts";
import { endpoint, type Visit } from "./endpoint.ts";
import { eventStream, frame } from "./event-stream.ts";
import { exposedRun } from "./exposure.ts";
import { problemOf } from "./problems.ts";
import { type Detail, showEvent, showRun, showsOutputOf } from "./views.ts";

/** The id of a stream's last event. EventSource sends it back when it reconnects, and gives up on the 204. */
const END = "end";

const cursor = z.string().regex(CURSOR, "This is not the cursor of a stream's item");

const asideList = z
  .string()
  .transform((list) => list.split(","))
  .pipe(z.array(z.enum(ASIDES)));

function showItem(item: StreamItem<Aside>, detail: Detail): unknown {
  if (item.type === "event") return { ...item, event: showEvent(item.event, detail) };
  return item.type === "result" ? { ...item, result: showRun(item.result, detail) } : item;
}

async function* framesOf(
  { client, detail, settings }: Visit,
  runId: string,
  options: StreamOptions<Aside>,
): AsyncGenerator<string, void> {
  try {
    for await (const item of client.stream(runId, options)) {
      if (item.type === "text" && !showsOutputOf(runId, detail)) continue;
      const isLast = item.type === "result" && !(options.follow && item.result.status === "waiting");
      yield frame({ event: item.type, id: isLast ? END : item.cursor, data: showItem(item, detail) });
    }
  } catch (error) {
    yield frame({ event: "problem", data: problemOf(error, settings.onError).body });
  }
}

export const streamRun = endpoint({
  id: "streamRun",
  summary: "Follow a run's events and provisional text, as server-sent events",
  path: "/runs/{runId}/stream",
  query: z.strictObject({
    after: cursor.optional().describe("The cursor of the last item already seen."),
    follow: z.stringbool().optional().describe("Go on through waits, until the run ends."),
    include: asideList.optional().describe("Any of `reasoning`, `source` and `progress`, with commas between them."),
  }),
  headers: z.object({ "last-event-id": cursor.or(z.literal(END)).optional() }),
  responses: {
    200: [
      "Events named `event`, `text`, `withdrawn`, `result` and `problem`, and those in `include`",
      "text/event-stream",
    ],
    204: ["The reader has already had the last event"],
  },
  async handle(visit, { path, query, headers }) {
    // Once the stream has begun, its status can't say that the run is missing.
    const { runId } = await exposedRun(visit, path.runId);
    const after = headers["last-event-id"] ?? query.after;
    if (after === END) return new Response(null, { status: 204 });
    const include = asidesFor(visit.detail).filter((aside) => query.include?.includes(aside));
    return eventStream(visit, (signal) => framesOf(visit, runId, { after, follow: query.follow, include, signal }));
  },
});
