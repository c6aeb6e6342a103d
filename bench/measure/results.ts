import type { Workload } from "../workloads.ts";
import type { Growth } from "./growth.ts";
import type { Idle } from "./idle.ts";
import type { ImportTimes } from "./imports.ts";
import type { Standing } from "./race.ts";
import type { Shares } from "./shares.ts";
import type { Reading } from "./soak.ts";
import type { TurnCost } from "./turns.ts";

/** A part that was not run is left out. */
export interface Results extends Partial<Record<Workload, Standing[]>> {
  setup: string[][];
  shares?: Shares;
  growth?: Growth;
  turns?: TurnCost[];
  idle?: Idle[];
  soak?: Reading[];
  import?: ImportTimes;
  installMiB?: number;
}
