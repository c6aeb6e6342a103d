export { type BoundaryOptions, type BoundaryReport, type BoundaryViolation, scanBoundary } from "./boundary.ts";
export { type CheckOptions, checkWorkflow } from "./check.ts";
export { INVARIANTS } from "./invariants/index.ts";
export { describePath, type PathStep } from "./path.ts";
export type { CheckReport, Violation, Warning, WorstCase } from "./report.ts";
export type { TransitionView, UserInvariant } from "./view.ts";
