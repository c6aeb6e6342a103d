export { controlLoop } from "../machines/control-loop.ts";
export { type RunActorContext, type RunInput, runLogic, type RunSnapshot } from "./run-logic.ts";
