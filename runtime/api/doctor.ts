import { z } from "zod";
import { PawlError } from "../../base/errors.ts";
import { migratesFrom } from "../../execution/migrations.ts";
import { lazy } from "../../base/lazy.ts";
import type { LanguageModel } from "../../base/model.ts";
import { errorText } from "../../execution/user-code.ts";
import type { Listing, Row } from "../../persistence/ports/store.ts";
import { refOf } from "../../run/stored/payloads.ts";
import { testConnection } from "../../transport/test-connection.ts";
import { migrate } from "../driver/migration.ts";
import { WorkingCopy } from "../driver/working-copy.ts";
import type { Environment } from "../environment.ts";
import { checked } from "./access.ts";
import { examineRequests, type InvalidatedRequest } from "./open-requests.ts";

export interface DoctorOptions {
  /** `false` leaves the models out. Each is otherwise sent one tiny request, which its provider may bill. */
  models?: boolean;
}

export interface Finding {
  ok: boolean;
  message: string;
}

export type RunProblem = "missing_version" | "changed_stages" | "migration_fails" | "record_corrupt" | "format_too_new";

export interface StuckRun {
  runId: string;
  workflow: string;
  tenant?: string;
  /** Left out if the record can't be read. */
  version?: number;
  problem: RunProblem;
  message: string;
}

export interface Diagnosis {
  /** Nothing below is wrong. */
  ok: boolean;
  store: Finding;
  /** Left out if the harness has none. */
  queue?: Finding;
  models: (Finding & { provider: string; model: string })[];
  /** `live` is how many were looked at. If the store failed midway, that is not all of them. */
  runs: { live: number; migrating: number; stuck: StuckRun[] };
  /** The open approval requests of the runs that would resume, and those that could no longer be approved. */
  requests: { open: number; invalidated: InvalidatedRequest[] };
}

type Tally = Pick<Diagnosis, "runs" | "requests">;

/** Each of a page's runs is read with all its payloads, at once. */
const PAGE = 50;
/** "running" comes twice, for a run that stopped waiting between the two lists. */
const LIVE_STATUSES = ["running", "waiting", "running"] as const;

const optionsSchema = lazy(() => z.strictObject({ models: z.boolean().default(true) }));

/** Those that `resolve` gives are known only once a tenant asks. */
function modelsOf({ options, catalogue }: Environment): LanguageModel[] {
  const stages = catalogue.workflows.flatMap(({ definition }) => definition.stages);
  const fallbacks = catalogue.workflows.flatMap(({ definition }) => definition.fallback ?? []);
  const judges = [...stages, ...fallbacks].flatMap(({ checks }) => checks.map(({ judge }) => judge));
  const users = [options, ...stages.flatMap(({ routes, router }) => [...routes, router]), ...judges];
  return [...new Set(users.flatMap((user) => user?.model ?? []))];
}

async function testModel({ services }: Environment, model: LanguageModel): Promise<Diagnosis["models"][number]> {
  const test = await testConnection(model, { clock: services.clock });
  const message = test.ok ? `Answered in ${test.latencyMs} ms.` : errorText(services, `${test.code}: ${test.message}`);
  return { provider: model.provider, model: model.modelId, ok: test.ok, message };
}

function findingOf({ services }: Environment, check: Promise<string>): Promise<Finding> {
  return check.then(
    (message) => ({ ok: true, message }),
    (error: unknown) => ({
      ok: false,
      message: error instanceof PawlError ? error.message : errorText(services, error),
    }),
  );
}

async function checkPayloads({ env, runId, record, payloads }: WorkingCopy): Promise<void> {
  const { run, input, outputs, prompt, reply, candidate, requests = [] } = record.context;
  const stored = await env.store.payloads(runId);
  const needed = [run.rawInput, input, prompt, reply, candidate, ...outputs, ...requests.map(({ subject }) => subject)];
  const { conversation } = record.context;
  needed.push(conversation?.start, conversation?.last, conversation?.feedback);
  for (const ref of new Set([...needed, ...Object.keys(stored)])) {
    // Reading it the usual way throws the error that a worker would meet.
    if (ref !== undefined && refOf(run.salt, stored[ref] ?? "") !== ref) await payloads.text(ref);
  }
}

function whyParked({ env, record: { context } }: WorkingCopy): RunProblem {
  const { workflow, workflowVersion } = context.run;
  if (env.catalogue.successorOf(context)) return "migration_fails";
  const isClaimed = env.catalogue.workflows.some(
    ({ id, version, definition }) =>
      id === workflow && (version === workflowVersion || migratesFrom(definition, workflowVersion)),
  );
  return isClaimed ? "changed_stages" : "missing_version";
}

/** Does what a worker would do before it drives the run, in memory: the copy is never committed. */
async function examine(
  env: Environment,
  { runId, workflow, tenant }: Row & Listing,
  { runs, requests }: Tally,
): Promise<void> {
  let copy: WorkingCopy | undefined;
  try {
    copy = await WorkingCopy.open(env, runId);
    if (!copy || copy.payloadsErased) return;
    await checkPayloads(copy);
    await migrate(copy);
    if (copy.isAhead) runs.migrating += 1;
    const { open, invalidated } = await examineRequests(copy);
    requests.open += open;
    requests.invalidated.push(...invalidated);
  } catch (error) {
    if (!(error instanceof PawlError)) throw error;
    const { code, message } = error;
    const isUnreadable = code === "record_corrupt" || code === "format_too_new";
    const problem = isUnreadable ? code : code === "unknown_workflow" && copy && whyParked(copy);
    if (!problem) throw error;
    runs.stuck.push({
      runId,
      workflow,
      tenant,
      version: copy?.record.context.run.workflowVersion,
      problem,
      message,
    });
  }
}

async function examineAll(env: Environment, tally: Tally): Promise<void> {
  const seen = new Set<string>();
  for (const status of LIVE_STATUSES) {
    let after: string | undefined;
    do {
      const rows = await env.store.list({ status }, { limit: PAGE, after });
      const fresh = rows.filter(({ runId }) => !seen.has(runId));
      await Promise.all(fresh.map((row) => examine(env, row, tally)));
      for (const { runId } of fresh) seen.add(runId);
      tally.runs.live = seen.size;
      after = rows[PAGE - 1]?.cursor;
    } while (after);
  }
}

export async function diagnose(env: Environment, options: DoctorOptions = {}): Promise<Diagnosis> {
  const wanted = checked(optionsSchema(), options, "The doctor's options");
  const runs: Diagnosis["runs"] = { live: 0, migrating: 0, stuck: [] };
  const requests: Diagnosis["requests"] = { open: 0, invalidated: [] };

  async function checkStore(): Promise<string> {
    // A store that is unsafe to write to can still be read.
    const verifying = env.store.verify();
    const reading = examineAll(env, { runs, requests });
    await Promise.allSettled([verifying, reading]);
    const description = await verifying;
    await reading;
    return description;
  }

  const asking = env.options.queue?.missing(["doctor"]).then(() => "It answers.");
  const [store, queue, models] = await Promise.all([
    findingOf(env, checkStore()),
    asking && findingOf(env, asking),
    Promise.all((wanted.models ? modelsOf(env) : []).map((model) => testModel(env, model))),
  ]);
  const isWhole = runs.stuck.length === 0 && requests.invalidated.length === 0;
  const ok = isWhole && [store, queue, ...models].every((finding) => finding?.ok ?? true);
  return { ok, store, ...(queue && { queue }), models, runs, requests };
}
