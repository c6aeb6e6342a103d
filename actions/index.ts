import * as approval from "./approval.ts";
import * as attempt from "./attempt.ts";
import * as conversation from "./conversation.ts";
import * as dispatch from "./dispatch.ts";
import * as failure from "./failure.ts";
import * as lifecycle from "./lifecycle.ts";
import * as migration from "./migration.ts";
import * as pending from "./pending.ts";
import * as recovery from "./recovery.ts";
import * as reservation from "./reservation.ts";
import * as screening from "./screening.ts";
import * as task from "./task.ts";

/** Every update that the chart makes, each a pure function of the context and the event. */
export const actions = {
  ...task,
  ...attempt,
  ...failure,
  ...recovery,
  ...approval,
  ...screening,
  ...reservation,
  ...dispatch,
  ...pending,
  ...conversation,
  ...lifecycle,
  ...migration,
};
