import { createHarness, type Harness } from "pawl";
import { postgresStore } from "pawl/postgres";
import { database } from "./database";
import { chooseModel } from "./model";
import { support } from "./workflow";

let made: Harness | undefined;

/** Made on first use, since `next build` loads every route, and may have no DATABASE_URL. */
export function harness(): Harness {
  return (made ??= createHarness({
    workflows: [support],
    model: chooseModel().model,
    store: postgresStore(database()),
    approver: () => "pending",
  }));
}
