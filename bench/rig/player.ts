import type { Entry } from "../entries.ts";
import { type Child, type Launch, startChild } from "./child.ts";
import type { Site } from "./sites.ts";
import type { Commands } from "./worker.ts";

/** A contestant's process, as the parent sees it. */
export interface Player extends Child<Commands> {
  entry: Entry;
  site: Site;
}

/** The `StoreSetup` for a process's command line. */
export const placeOf = ({ store, fsync }: Entry, { address }: Site) => JSON.stringify({ store, fsync, address });

export async function startPlayer(entry: Entry, site: Site, launch: Launch): Promise<Player> {
  const child = await startChild<Commands>("worker.ts", [entry.library, placeOf(entry, site)], launch);
  return {
    ...child,
    entry,
    site,
    async stop() {
      await child.ask("close");
      await child.stop();
    },
  };
}
