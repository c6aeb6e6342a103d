import { PawlError } from "../../base/errors.ts";
import { describeDefects, parse } from "../../base/schemas/schema.ts";
import { errorText, NEVER, within } from "../../execution/user-code.ts";
import { isTerminal } from "../../run/states.ts";
import { encodeParsed } from "../../run/stored/parsed-value.ts";
import { parked } from "../catalogue.ts";
import type { WorkingCopy } from "./working-copy.ts";

/** Makes sure that this process can run the run's workflow, by a step to a newer version if need be. */
export async function migrate(copy: WorkingCopy): Promise<void> {
  if (copy.definition || isTerminal(copy.record.state)) return;
  const { env, payloads, record } = copy;
  const { run, input } = record.context;
  const definition = env.catalogue.successorOf(record.context);
  if (!definition || input === undefined) throw parked(record.context);
  const { migrations, input: schema } = definition.options;
  const old = await payloads.get(input);
  const patience = { services: env.services, signal: NEVER };
  try {
    const source = await within(patience, () => migrations?.[run.workflowVersion]?.(old as never));
    const parsed = await within(patience, () => parse(schema, source));
    if (!parsed.ok) throw new Error(describeDefects(parsed.defects, "input"));
    const migrated = {
      workflowVersion: definition.version,
      input: payloads.putText(encodeParsed(parsed.value, source)),
      policy: definition.policy,
    };
    copy.apply({ type: "run.migrated", ...migrated, atMs: env.now() });
  } catch (error) {
    const failure = `Run ${run.id} could not be migrated to version ${definition.version}: ${errorText(env.services, error)}`;
    throw new PawlError("unknown_workflow", `${failure} Fix the migration; the run is parked and whole.`);
  }
}
