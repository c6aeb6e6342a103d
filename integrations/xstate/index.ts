export { controlLoop } from "../../machines/xstate.ts";
export { type RunActorContext, type RunInput, type RunSnapshot, runLogic } from "./run-logic.ts";
