export { secretKeys } from "./credentials.ts";
export type { Detector, Hint, Span } from "./detector.ts";
export { builtInDetectors } from "./detectors/built-in.ts";
export { type Finding, findPersonalData } from "./findings.ts";
export { redact, redactText } from "./redaction.ts";
