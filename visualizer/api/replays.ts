import { randomUUID } from "node:crypto";
import { Hono } from "hono";
import { LRUCache } from "lru-cache";
import { PawlError } from "../../base/errors.ts";
import { json } from "../../integrations/http/json.ts";
import { type ReplayReport, replay } from "../../integrations/replay/index.ts";
import { HOUR_MS } from "../../run/budget.ts";
import type { Harness } from "../../runtime/harness.ts";
import { withDescendants } from "../../workflow/children.ts";
import { type Story, storyOf, textsApi, trimmed } from "./runs.ts";
import type { Source } from "./texts.ts";

/** A replay is kept in memory, for the page to ask for its requests and its long texts. */
const KEPT = { max: 8, ttl: HOUR_MS };

export interface Replayed extends Story, Pick<ReplayReport, "verdict" | "after" | "difference" | "newlyFailing"> {
  /** Where the API serves it. */
  path: string;
  /** Of the workflow: the one that was tried, and all that the config has, newest first. */
  version?: number;
  versions: number[];
}

export function replaysApi(harness: Harness): Hono {
  const kept = new LRUCache<string, Source>(KEPT);

  async function replayed(runId: string, wanted: string | undefined): Promise<Replayed> {
    const { workflow: name } = await harness.tree(runId);
    const known = withDescendants(harness.workflows)
      .filter(({ id }) => id === name)
      .sort((a, b) => b.version - a.version);
    const workflow = known.find(({ version }) => wanted === undefined || String(version) === wanted);
    if (!workflow && wanted !== undefined)
      throw new PawlError("invalid_argument", `The config has no such version of "${name}", so nothing was replayed.`);
    // With neither `model` nor `live`, a request that was never recorded ends the replay.
    const { verdict, after, difference, newlyFailing, replayed: runs } = await replay(harness, runId, { workflow });
    const id = randomUUID();
    const source = { runs, runId, path: `replays/${id}` };
    kept.set(id, source);
    return {
      ...(await storyOf(source)),
      path: source.path,
      version: workflow?.version,
      versions: known.map(({ version }) => version),
      verdict,
      after: trimmed(after),
      difference,
      newlyFailing,
    };
  }

  function sourceOf(id: string): Source {
    const source = kept.get(id);
    if (!source) throw new PawlError("not_recorded", "The studio no longer has this replay. Reload the page.");
    return source;
  }

  return new Hono()
    .get("/of/:id", async ({ req }) => json(await replayed(req.param("id"), req.query("version"))))
    .route("/", textsApi(harness, sourceOf));
}
