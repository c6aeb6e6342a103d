import { shellWord } from "./arguments.ts";

let configPath: string | undefined;

/** A command that Pawl suggests must reach the same store as the one that was run. */
export function rememberConfig(path: string | undefined): void {
  configPath = path;
}

/** The start of a suggested command. */
export function pawl(): string {
  return configPath === undefined ? "npx pawl" : `npx pawl --config=${shellWord(configPath)}`;
}
