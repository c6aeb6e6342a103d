import { errorText, NEVER, within } from "../actors/user-code.ts";
import { PawlError } from "../contract/errors.ts";
import { encodeParsed } from "../contract/parsed-value.ts";
import { describeDefects, parse } from "../contract/schema.ts";
import { isTerminal } from "../contract/states.ts";
import { parked } from "./catalogue.ts";
import type { Journal } from "./journal.ts";

/** Makes sure that this process can run the run's workflow, by a step to a newer version if need be. */
export async function migrate(journal: Journal): Promise<void> {
  if (journal.definition || isTerminal(journal.record.state)) return;
  const { core, payloads, record } = journal;
  const { run, input } = record.context;
  const definition = core.catalogue.successorOf(record.context);
  if (!definition || input === undefined) throw parked(record.context);
  const { migrations, input: schema } = definition.options;
  const old = await payloads.get(input);
  const patience = { services: core.services, signal: NEVER };
  try {
    const source = await within(patience, () => migrations?.[run.workflowVersion]?.(old as never));
    const parsed = await within(patience, () => parse(schema, source));
    if (!parsed.ok) throw new Error(describeDefects(parsed.defects, "input"));
    const migrated = {
      workflowVersion: definition.version,
      input: payloads.putText(encodeParsed(parsed.value, source)),
      policy: definition.policy,
    };
    journal.apply({ type: "run.migrated", ...migrated, atMs: core.now() });
  } catch (error) {
    const failure = `Run ${run.id} could not be migrated to version ${definition.version}: ${errorText(core.services, error)}`;
    throw new PawlError("unknown_workflow", `${failure} Fix the migration; the run is parked and whole.`);
  }
}
