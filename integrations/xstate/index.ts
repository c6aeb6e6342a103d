export { controlLoop } from "../../machines/xstate.ts";
export type { RunCommand, RunReply } from "./commands.ts";
export {
  type RunActorContext,
  type RunInput,
  type RunLogic,
  type RunLogicOptions,
  type RunSnapshot,
  type RunStateValue,
  runLogic,
} from "./run-logic.ts";
