import { cue, label } from "../cue.ts";
import { confirmedMatches, type Detector, type Hint, type Span, spanOf } from "../detector.ts";

const OCTET = String.raw`(?:25[0-5]|2[0-4]\d|[01]?\d?\d)`;
const QUAD = String.raw`${OCTET}(?:\.${OCTET}){3}`;
const GROUP = String.raw`[\da-f]{1,4}`;
const GROUPS = `${GROUP}(?::${GROUP}){0,6}`;

const V4 = new RegExp(String.raw`(?<![a-z\d]|\d\.)${QUAD}(?![a-z\d]|\.\d)(?:/(?:3[0-2]|[12]?\d)(?!\d))?`, "gi");

const V6_FULL = `(?:${GROUP}:){6}(?:${QUAD}|${GROUP}:${GROUP})`;
const V6_SHORT = `(?:${GROUPS})?::(?:(?:${GROUP}:){0,5}${QUAD}|${GROUPS})?`;
// A label may come right before ("addr:2001:db8::1"), but another group may not.
const V6_START = String.raw`(?<![a-z\d]|(?<![a-z\d])[\da-f]{1,8}:|::)(?!(?<=:):)`;
const V6_END = String.raw`(?![a-z\d]|:[\da-f:]|\.\d|(?<=:):)`;
const V6_ZONE_AND_PREFIX = String.raw`(?:%[a-z\d]{1,16})?(?:/(?:12[0-8]|1[01]\d|\d?\d)(?!\d))?`;
const V6 = new RegExp(`${V6_START}(${V6_FULL}|${V6_SHORT})${V6_END}${V6_ZONE_AND_PREFIX}`, "gi");

const isLabelledAsVersion = label("version|ver|build|release|firmware|section|clause|chapter|oid|chrome|edg|opr");
const hasCue = cue("ips?|addr|address|host|src|dst|gateway|bind|listen", "ipv");

export const ip: Detector = {
  kind: "ip",
  find(text, hint) {
    const v4 = text.includes(".") ? findV4(text, hint) : [];
    return text.includes(":") ? findV6(text, hint).concat(v4) : v4;
  },
};

function findV4(text: string, hint: Hint): Span[] {
  return confirmedMatches(text, V4, (match) => {
    const { index } = match;
    const isPinnedPackage = /\w[=~]=$/.test(text.slice(Math.max(0, index - 3), index)) && !hasCue(text, index, hint);
    return isPinnedPackage || isLabelledAsVersion(text, index, hint) ? undefined : spanOf(match);
  });
}

function findV6(text: string, hint: Hint): Span[] {
  return confirmedMatches(text, V6, (match) => {
    const { 0: written, 1: address = "", index } = match;
    if (address.includes("::") && address.split(":").filter(Boolean).length > 7) return undefined;
    // Source code is full of valid addresses: `items[1::2]`, `Face::add`, `f :: Int`.
    const isSlice = /^\d*::\d*$/.test(written) && /[\w\])]\[$/.test(text.slice(Math.max(0, index - 2), index));
    if (isSlice) return undefined;
    const isAddress = /\d/.test(written) || hasCue(text, index, hint);
    return isAddress ? spanOf(match) : undefined;
  });
}
