import * as approval from "./approval.ts";
import * as attempt from "./attempt.ts";
import * as budget from "./budget.ts";
import * as calls from "./calls.ts";
import * as candidate from "./candidate.ts";
import * as conversation from "./conversation.ts";
import * as pending from "./pending.ts";
import * as recovery from "./recovery.ts";
import * as routing from "./routing.ts";

/** Every question that the chart asks, each a pure function of the context and the event. */
export const guards = {
  ...routing,
  ...budget,
  ...attempt,
  ...candidate,
  ...recovery,
  ...approval,
  ...calls,
  ...pending,
  ...conversation,
};
