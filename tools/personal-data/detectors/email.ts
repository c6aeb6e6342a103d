import { lazy } from "../../../base/lazy.ts";
import { confirmedMatches, type Detector } from "../detector.ts";

const ALPHANUMERIC = String.raw`\p{L}\p{M}\p{N}`;
const LOCAL_PART = String.raw`[${ALPHANUMERIC}_][${ALPHANUMERIC}_.%+'\-]{0,63}|"[^"@\n]{1,62}"`;
const DOMAIN = String.raw`(?:[${ALPHANUMERIC}\-]{1,63}\.){1,8}(?:xn--[a-z\d\-]{2,59}|[a-zA-Z]{2,24}|[\p{L}\p{M}]{2,24})`;

// Starts at the "@" and looks back. Starting at the local part would make every word a candidate.
const address = lazy(() => new RegExp(`@(?<=(${LOCAL_PART})@)${DOMAIN}`, "gu"));

const IMAGE_SCALE_OR_VERSION = /^@(?:\d(?:\.\d)?x\.[a-z]+$|v?\d+\.\d+\.\d+[.-])/;
const URL_USER = /:\/\/[^\s/:@]*:$/;

export const email: Detector = {
  kind: "email",
  find(text) {
    if (!text.includes("@")) return [];
    return confirmedMatches(text, address(), ({ 0: domain, 1: localPart = "", index }) => {
      let start = index - localPart.length;
      const end = index + domain.length;
      // Leave a JSON escape whole: the "n" of "\n" is not part of the address.
      if (text[start - 1] === "\\" && /^[nrt]./.test(localPart)) start++;

      const isGitRemote = localPart === "git" && (text[end] === ":" || text[end] === "/");
      const isUrlPassword = text[start - 1] === ":" && URL_USER.test(text.slice(Math.max(0, start - 64), start));
      return isGitRemote || isUrlPassword || IMAGE_SCALE_OR_VERSION.test(domain) ? undefined : { start, end };
    });
  },
};
