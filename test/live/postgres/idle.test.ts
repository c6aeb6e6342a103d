import { idleCases } from "../../streams/idle-cases.ts";
import { eachSharedStore } from "../../support/stores.ts";

eachSharedStore(idleCases, ["postgres", "pgbouncer"]);
