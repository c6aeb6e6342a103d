export { type BoundaryOptions, type BoundaryReport, type BoundaryViolation, scanBoundary } from "./boundary.ts";
export { type CheckOptions, checkWorkflow } from "./check.ts";
export { INVARIANTS } from "./invariants/index.ts";
export type { CallApproval } from "./offers/signatures.ts";
export { type ChildRun, describePath, type PathStep } from "./path.ts";
export type { CheckReport, Violation, Warning, WorstCase } from "./report.ts";
export type { StartedCall, TransitionView, UserInvariant } from "./view.ts";
