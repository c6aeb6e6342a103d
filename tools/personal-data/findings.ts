import { PawlError } from "../../base/errors.ts";
import { MAX_NESTING } from "../../base/limits.ts";
import { credentials } from "./credentials.ts";
import type { Detector, Hint } from "./detector.ts";
import { builtInDetectors } from "./detectors/built-in.ts";
import { redactText } from "./redaction.ts";
import { type Hit, mask, scan } from "./scan.ts";
import { shapeOf, walkBound } from "./shape.ts";

export interface Finding {
  kind: string;
  /** Such as `recipients[0].email`, and empty for the value itself. Redacted, so it is safe to log. */
  path: string;
}

const MAX_FINDINGS = 100;
const MAX_SHOWN_KEY_CHARS = 64;

/** A list's index, or a key whose redacted form is worked out when a finding first needs it. */
type Step = number | { key: string; hint: Hint; shown?: string };

/**
 * The kinds of personal data in a value, and where they are. `allow` exempts fields, and all below them, by their
 * dotted path from the root, without array indexes.
 */
export function findPersonalData(
  value: unknown,
  detectors: readonly Detector[] = builtInDetectors,
  { allow = [] }: { allow?: readonly string[] } = {},
): Finding[] {
  const findings: Finding[] = [];
  const steps: Step[] = [];
  const ancestors = new Set<unknown>();
  const mayRead = walkBound();
  const isFull = (): boolean => findings.length >= MAX_FINDINGS;

  function report(hits: readonly Hit[]): void {
    if (hits.length === 0) return;
    const path = describe(steps, detectors);
    for (const kind of new Set(hits.map((hit) => hit.kind))) findings.push({ kind, path });
  }

  /** `allowed` holds the exempt paths as seen from this value. */
  function visit(value: unknown, hint: Hint, allowed: readonly string[]): void {
    if (ancestors.has(value)) return;
    const shape = shapeOf(value);
    if (!mayRead(value, shape)) {
      throw new PawlError(
        "limit_exceeded",
        "The value is too large, so it was not checked for personal data. Check it in parts.",
      );
    }
    if (shape.is === "scalar") return report(scan(String(shape.value), detectors, hint));
    if (shape.is === "opaque") return;
    if (ancestors.size >= MAX_NESTING) {
      throw new PawlError(
        "limit_exceeded",
        `The value is nested more than ${MAX_NESTING} levels deep, so it was not checked for personal data. Flatten it.`,
      );
    }

    ancestors.add(value);
    if (shape.is === "list") {
      for (let index = 0; index < shape.items.length && !isFull(); index++) {
        steps.push(index);
        visit(shape.items[index], hint, allowed);
        steps.pop();
      }
    } else {
      for (const [key, item] of shape.entries) {
        if (isFull()) break;
        if (allowed.includes(key)) continue;
        steps.push({ key, hint });
        report(scan(key, detectors, hint));
        visit(item, { field: key, parent: hint.field }, pathsBelow(key, allowed));
        steps.pop();
      }
    }
    ancestors.delete(value);
  }

  visit(value, {}, allow);
  return findings.slice(0, MAX_FINDINGS);
}

function pathsBelow(key: string, paths: readonly string[]): string[] {
  return paths.filter((path) => path.startsWith(`${key}.`)).map((path) => path.slice(key.length + 1));
}

function describe(steps: readonly Step[], detectors: readonly Detector[]): string {
  const parts = steps.map((step, depth) => {
    if (typeof step === "number") return `[${step}]`;
    step.shown ??= mask(step.key, scan(step.key, [credentials, ...detectors], step.hint)).slice(0, MAX_SHOWN_KEY_CHARS);
    return depth === 0 ? step.shown : `.${step.shown}`;
  });
  // Harmless keys can still spell out an address once they are joined with dots.
  return redactText(parts.join(""), detectors);
}
