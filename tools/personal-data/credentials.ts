import { confirmedMatches, type Detector, spanOf } from "./detector.ts";

const SECRET_NAME = [
  String.raw`pass(?:word|wd|phrase)s?(?:[_-]?(?:hash|confirm|confirmation|\d))?`,
  "(?:api|access|private|secret|signing|encryption|subscription)[_ -]?keys?",
  "pwd|secrets?|token|authorization|cookies?|credentials?",
].join("|");

// Only the end of a name counts, so `accessToken` is a secret, and `maxTokens` and `tokenCount` are not.
const SECRET_FIELD = new RegExp(`(?:${SECRET_NAME})$`, "i");

export function isSecretField(name: string): boolean {
  return SECRET_FIELD.test(name);
}

/** At least `count`. Written as `{count,}`, a repeat overflows the engine's stack on a token of some megabytes. */
const atLeast = (count: number, chars: string): string => `[${chars}]{${count}}[${chars}]*`;
const BASE64URL = String.raw`\w\-`;

const KNOWN_SHAPE = new RegExp(
  `(?<![A-Za-z0-9])(?:${[
    `sk-${atLeast(16, BASE64URL)}`, // OpenAI, Anthropic, OpenRouter, DeepSeek
    `(?:[sr]k_live|[sr]k_test|whsec)_${atLeast(10, "A-Za-z0-9")}`, // Stripe
    `(?:gsk_|xai-|pplx-|hf_|r8_|npm_|gh[pousr]_)${atLeast(20, "A-Za-z0-9")}`, // Groq, xAI, Perplexity and others
    `(?:github_pat_|glpat-|xox[abeprs]-|AIza|ya29\\.)${atLeast(16, BASE64URL)}`, // GitHub, GitLab, Slack, Google
    "A[KS]IA[A-Z0-9]{16}", // AWS
    `(?<![_-])eyJ${atLeast(8, BASE64URL)}\\.${atLeast(2, BASE64URL)}\\.[${BASE64URL}.]*`, // JWT
    "-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----[^]*?(?:-----END [A-Z ]{0,20}PRIVATE KEY-----|$)",
  ].join("|")})`,
  "g",
);

// In each of these the secret is the last group to match, and what comes before it is kept.
const BEARER = new RegExp(
  String.raw`\bbearer (?![a-z]{1,15}(?![\w~+/=-]|\.\w))(${atLeast(6, String.raw`\w.~+/=\-`)})`,
  "dgi",
);
const URL_PASSWORD = /:\/\/[^\s/:]{0,256}:([^\s/]{1,512})(?=@)/dg;
const ASSIGNED = new RegExp(
  String.raw`(?:${SECRET_NAME})(?<!unexpected token)["']? {0,3}[:=] {0,3}` +
    String.raw`(?:"((?:[^"\\\n]|\\.){1,4096})|'([^'\n]+)|(?:(?:bearer|basic|token) )?([^\s"'\\&,;[{][^\s"&,;]*))`,
  "dgi",
);

/** For redaction only: a tool may well have to send a key to a third party. */
export const credentials: Detector = {
  kind: "secret",
  find(text) {
    const spans = confirmedMatches(text, KNOWN_SHAPE, (match) => spanOf(match));
    if (!/[ :=]/.test(text)) return spans;
    const labelled = [BEARER, URL_PASSWORD, ASSIGNED].flatMap((pattern) =>
      confirmedMatches(text, pattern, ({ indices }) => {
        const secret = indices?.findLast(Boolean);
        return secret && { start: secret[0], end: secret[1] };
      }),
    );
    return spans.concat(labelled);
  },
};
