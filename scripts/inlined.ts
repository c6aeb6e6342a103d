import { readdirSync, readFileSync } from "node:fs";

/**
 * Small packages that are built into dist/, with those that they import. Node takes several times as long to find
 * their files as to run them, and would do so at every start.
 */
export const INLINED = [
  "canonicalize",
  "devalue",
  "lru-cache",
  "p-queue",
  "p-timeout",
  "eventemitter3",
  "@opentelemetry/api-1.0",
];

/** The licences that have to travel with a copy of these packages. */
export function licencesOf(names: string[]): string {
  const licenceOf = (name: string): string => {
    const folder = new URL(`../node_modules/${name}/`, import.meta.url);
    const file = readdirSync(folder).find((each) => /^licen[cs]e/i.test(each)) ?? "LICENSE";
    return `${name}\n\n${readFileSync(new URL(file, folder), "utf8")}`;
  };
  return names.map(licenceOf).join("\n");
}
