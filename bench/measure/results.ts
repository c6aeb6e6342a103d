import type { Workload } from "../workloads.ts";
import type { Growth } from "./growth.ts";
import type { ImportTimes } from "./imports.ts";
import type { Standing } from "./race.ts";
import type { Reading } from "./soak.ts";

/** A part that was not run is left out. */
export interface Results extends Partial<Record<Workload, Standing[]>> {
  setup: string[][];
  growth?: Growth;
  soak?: Reading[];
  import?: ImportTimes;
}
