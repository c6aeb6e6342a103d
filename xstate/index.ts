export { controlLoop } from "../machines/control-loop.ts";
export { type RunActorContext, type RunInput, type RunSnapshot, runLogic } from "./run-logic.ts";
