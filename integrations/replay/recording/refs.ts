import type { Ref } from "../../../run/record.ts";
import { lengthen } from "../../../run/stored/phrases.ts";

// Records, logs and payloads all name a payload by its ref in quotes, whatever their form, once they are lengthened.

const QUOTED_REF = /(?<=")[\w-]{16}(?=\\*")/g;

/** The payloads that a text names itself. */
export function refsIn(text: string, payloads: Record<Ref, string>): Ref[] {
  return (lengthen(text).match(QUOTED_REF) ?? []).filter((ref) => Object.hasOwn(payloads, ref));
}

/** The payloads that these texts lead to. */
export function reachableFrom(texts: string[], payloads: Record<Ref, string>): Record<Ref, string> {
  const refs = new Set(texts.flatMap((text) => refsIn(text, payloads)));
  for (const ref of refs) for (const named of refsIn(payloads[ref] ?? "", payloads)) refs.add(named);
  return Object.fromEntries([...refs].map((ref) => [ref, payloads[ref] ?? ""]));
}
