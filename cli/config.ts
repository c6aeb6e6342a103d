import { existsSync } from "node:fs";
import { register } from "node:module";
import { resolve } from "node:path";
import { pathToFileURL } from "node:url";
import type { Command } from "commander";
import { messageOf, PawlError } from "../base/errors.ts";
import type { Harness } from "../runtime/harness.ts";
import { withDescendants } from "../workflow/children.ts";
import type { Workflow } from "../workflow/definition.ts";
import { isPawlError } from "./errors.ts";
import type { CostUnit } from "./wording.ts";

export const CONFIG_FILE = "pawl.config.ts";

// Without "type": "module", Node takes a .ts file for CommonJS, which has no top-level await.
const TYPESCRIPT_AS_MODULES = `
export async function resolve(specifier, context, next) {
  const found = await next(specifier, context);
  const isOwn = /^file:[^?]*\\.tsx?(\\?|$)/.test(found.url) && !found.url.includes("/node_modules/");
  return isOwn ? { ...found, format: "module" } : found;
}`;

/** The options that every command has. */
export function globalsOf(command: Command): { config: string; json: boolean } {
  const { config = CONFIG_FILE, json = false } = command.optsWithGlobals<{ config?: string; json?: boolean }>();
  return { config: resolve(config), json };
}

function isHarness(value: unknown): value is Harness {
  const { run, close, workflows } = (value ?? {}) as Partial<Harness>;
  return typeof run === "function" && typeof close === "function" && Array.isArray(workflows);
}

/** The innermost frame that is the user's own, as `file:line:column`. */
function ownFrameOf(error: unknown): string | undefined {
  const frames = error instanceof Error ? (error.stack?.split("\n") ?? []) : [];
  return frames.find((frame) => /^\s+at .*\.[cm]?tsx?:\d+/.test(frame) && !frame.includes("node_modules"))?.trim();
}

async function importConfig(path: string): Promise<unknown> {
  const tsx = await import("tsx/esm/api");
  register(`data:text/javascript,${encodeURIComponent(TYPESCRIPT_AS_MODULES)}`);
  tsx.register();
  process.setSourceMapsEnabled(true);
  try {
    const exports: { default?: unknown } = await import(pathToFileURL(path).href);
    return await exports.default;
  } catch (cause) {
    const lines = [
      `${path} could not be loaded.`,
      messageOf(cause),
      isPawlError(cause) ? undefined : ownFrameOf(cause),
    ];
    const code = isPawlError(cause) ? cause.code : "invalid_definition";
    throw new PawlError(code, lines.filter(Boolean).join("\n"), { cause });
  }
}

/** The harness that the user's config exports. The caller closes it. */
async function loadHarness(command: Command): Promise<Harness> {
  const { config } = globalsOf(command);
  if (!existsSync(config))
    throw new PawlError(
      "invalid_definition",
      `There is no ${config}. Write one with \`pawl init\`, or name yours with --config.`,
    );
  const harness = await importConfig(config);
  if (isHarness(harness)) return harness;
  throw new PawlError(
    "invalid_definition",
    `The default export of ${config} is not a harness. End the file with \`export default createHarness({ … })\`.`,
  );
}

// A command prints its outcome after its harness has closed.
const costUnits = new WeakMap<Command, CostUnit>();

/** The unit of the prices in the config that the command loaded. */
export const costUnitOf = (command: Command): CostUnit => costUnits.get(command);

/** Loads the harness, and closes it however `use` ends. */
export async function withHarness<T>(command: Command, use: (harness: Harness) => Promise<T>): Promise<T> {
  const harness = await loadHarness(command);
  costUnits.set(command, harness.pricing?.unit);
  try {
    return await use(harness);
  } finally {
    await harness.close();
  }
}

/** Its newest version. It may be the child of a workflow that the config lists. */
export function workflowNamed(harness: Harness, id: string): Workflow {
  const workflows = withDescendants(harness.workflows).sort((a, b) => b.version - a.version);
  const found = workflows.find((workflow) => workflow.id === id);
  if (found) return found;
  const known = [...new Set(workflows.map((workflow) => workflow.id))].join(", ") || "none";
  throw new PawlError("unknown_workflow", `The config has no workflow "${id}". It has: ${known}.`);
}
