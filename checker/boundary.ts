import { readdirSync, readFileSync, realpathSync, statSync } from "node:fs";
import { join, relative, resolve, sep } from "node:path";
import { messageOf, PawlError } from "../base/errors.ts";
import { findModelCalls } from "./boundary-rules.ts";

export interface BoundaryOptions {
  /** Files or folders, relative to the scanned folder, that may call a model. They must still parse. */
  allow?: string[];
  /** Files or folders to leave unread, besides `node_modules` and hidden folders. */
  ignore?: string[];
}

export interface BoundaryViolation {
  /** Relative to the scanned folder, with forward slashes. */
  file: string;
  line: number;
  what: string;
}

export interface BoundaryReport {
  files: number;
  violations: BoundaryViolation[];
}

const SOURCE = /(?<!\.d)\.(?:[cm]?[jt]s|[jt]sx)$/;

/** Finds the model calls that go round the transport, and so round the budget, the meter and the record. */
export function scanBoundary(dir: string, { allow = [], ignore = [] }: BoundaryOptions = {}): BoundaryReport {
  const root = resolve(dir);
  if (!statSync(root, { throwIfNoEntry: false })?.isDirectory()) {
    throw new PawlError("invalid_argument", `${dir} is not a folder. Give the folder that holds your source.`);
  }
  const underAnyOf = (entries: string[]): ((path: string) => boolean) => {
    const prefixes = entries.map((entry) => join(resolve(root, entry), sep));
    return (path) => prefixes.some((prefix) => (path + sep).startsWith(prefix));
  };
  const isAllowed = underAnyOf(allow);
  const paths = [...sourcesIn(root, underAnyOf(ignore), new Set())];

  const violations = paths.flatMap((path) => {
    const file = relative(root, path).replaceAll(sep, "/");
    try {
      const calls = findModelCalls(readFileSync(path, "utf8"), file);
      return isAllowed(path) ? [] : calls.map((call) => ({ file, ...call }));
    } catch (error) {
      const line = (error as { loc?: { line: number } }).loc?.line ?? 1;
      return [{ file, line, what: `could not be parsed, so it was not checked: ${messageOf(error)}` }];
    }
  });
  return { files: paths.length, violations };
}

function* sourcesIn(folder: string, isIgnored: (path: string) => boolean, seen: Set<string>): Generator<string> {
  // Links are followed, and may lead in a circle.
  const real = realpathSync(folder);
  if (seen.has(real)) return;
  seen.add(real);
  for (const name of readdirSync(folder).sort()) {
    const path = join(folder, name);
    if (name === "node_modules" || isIgnored(path)) continue;
    const stats = statSync(path, { throwIfNoEntry: false });
    if (stats?.isDirectory() && !name.startsWith(".")) yield* sourcesIn(path, isIgnored, seen);
    else if (stats?.isFile() && SOURCE.test(name)) yield path;
  }
}
