export { controlLoop } from "../machines/control-loop.ts";
