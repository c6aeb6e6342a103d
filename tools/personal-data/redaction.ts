import type { Json } from "../../base/json.ts";
import { MAX_NESTING } from "../../base/limits.ts";
import { credentials, isSecretField } from "./credentials.ts";
import type { Detector, Hint } from "./detector.ts";
import { builtInDetectors } from "./detectors/built-in.ts";
import { mask, scan } from "./scan.ts";
import { shapeOf, walkBound } from "./shape.ts";

/** The text with personal data and credentials replaced by placeholders such as `[email]` and `[secret]`. */
export function redactText(text: string, detectors: readonly Detector[] = builtInDetectors): string {
  return mask(text, scan(text, [credentials, ...detectors], {}));
}

/** A plain-JSON copy of the same shape, with placeholders for personal data and credentials, in keys too. */
export function redact(value: unknown, detectors: readonly Detector[] = builtInDetectors): Json {
  const all = [credentials, ...detectors];
  const ancestors = new Set<unknown>();
  const mayRead = walkBound();

  function copy(value: unknown, hint: Hint, isSecret: boolean): Json {
    if (ancestors.has(value)) return "[circular]";
    const shape = shapeOf(value);
    if (!mayRead(value, shape)) return "[too large]";
    if (shape.is === "opaque") return shape.standIn;
    if (shape.is === "scalar") {
      if (isSecret) return `[${credentials.kind}]`;
      const text = String(shape.value);
      const hits = scan(text, all, hint);
      return hits.length > 0 ? mask(text, hits) : shape.value;
    }
    if (ancestors.size >= MAX_NESTING) return "[too deep]";

    ancestors.add(value);
    const copied =
      shape.is === "list"
        ? Array.from(shape.items, (item) => copy(item, hint, isSecret))
        : copyRecord(shape.entries, hint, isSecret);
    ancestors.delete(value);
    return copied;
  }

  function copyRecord(entries: readonly (readonly [string, unknown])[], hint: Hint, isSecret: boolean): Json {
    const distinct = distinctNames();
    // fromEntries defines its keys, so "__proto__" stays a plain one.
    return Object.fromEntries(
      entries.map(([key, item]) => [
        distinct(mask(key, scan(key, all, hint))),
        copy(item, { field: key, parent: hint.field }, isSecret || isSecretField(key)),
      ]),
    );
  }

  return copy(value, {}, false);
}

/** Numbers a name that was given before: "[email]", then "[email] 2". */
function distinctNames(): (name: string) => string {
  const uses = new Map<string, number>();
  return (wanted) => {
    let name = wanted;
    let count = uses.get(wanted) ?? 1;
    while (uses.has(name)) name = `${wanted} ${++count}`;
    uses.set(name, 1).set(wanted, count);
    return name;
  };
}
