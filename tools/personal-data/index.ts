export { secretKeys } from "./credentials.ts";
export type { Detector } from "./detector.ts";
export { builtInDetectors } from "./detectors/built-in.ts";
export { findPersonalData } from "./findings.ts";
export { redact, redactText } from "./redaction.ts";
