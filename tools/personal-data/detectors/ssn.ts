import { cue, isLabelledAsId } from "../cue.ts";
import { confirmedMatches, type Detector, spanOf } from "../detector.ts";

// Area 000 or 666, group 00 and serial 0000 are never issued. Areas from 900 up are taxpayer numbers, as personal.
const CANDIDATE = /(?<![A-Za-z\d]|\d[.-])(?!000|666)\d{3}([ .-]?)(?!00)\d\d([ .-]?)(?!0000)\d{4}(?![A-Za-z\d]|[.-]\d)/g;

const hasCue = cue("ssns?|social ?security|itin|tin|tax ?payer");

export const ssn: Detector = {
  kind: "ssn",
  find: (text, hint) =>
    confirmedMatches(text, CANDIDATE, (match) => {
      const isWrittenAsSsn = match[1] === "-" && match[2] === "-";
      const isSsn = (isWrittenAsSsn || hasCue(text, match.index, hint)) && !isLabelledAsId(text, match.index, hint);
      return isSsn ? spanOf(match) : undefined;
    }),
};
