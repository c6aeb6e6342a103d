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

const anyOf = (shapes: string[]): RegExp => new RegExp(`(?<![A-Za-z0-9])(?:${shapes.join("|")})`, "g");

const SECRET_KEYS = [
  `sk-${atLeast(16, BASE64URL)}`, // OpenAI, Anthropic, OpenRouter, DeepSeek
  `(?:[sr]k_live|[sr]k_test|whsec)_${atLeast(10, "A-Za-z0-9")}`, // Stripe
  `(?:gsk_|xai-|pplx-|hf_|r8_|npm_|gh[pousr]_)${atLeast(20, "A-Za-z0-9")}`, // Groq, xAI, Perplexity and others
  `(?:github_pat_|glpat-|xox[abeprs]-)${atLeast(16, BASE64URL)}`, // GitHub, GitLab, Slack
  "-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----[^]*?(?:-----END [A-Z ]{0,20}PRIVATE KEY-----|$)",
];

/** These are at home in signed links, maps' URLs and sessions, which a model passes from one tool to the next. */
const PASSED_AROUND = [
  `(?:AIza|ya29\\.)${atLeast(16, BASE64URL)}`, // Google
  "A[KS]IA[A-Z0-9]{16}", // AWS
  `pawlcb_${atLeast(16, BASE64URL)}`, // a deferred call's token
  `(?<![_-])eyJ${atLeast(8, BASE64URL)}\\.${atLeast(2, BASE64URL)}\\.[${BASE64URL}.]*`, // JWT
];

const SECRET_KEY = anyOf(SECRET_KEYS);
const KNOWN_SHAPE = anyOf([...SECRET_KEYS, ...PASSED_AROUND]);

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

/** "sk-learn-pipeline-tutorial" has a key's prefix and length, but is made of short words in one case. */
function looksRandom(key: string): boolean {
  const rest = key.slice(3);
  return /[A-Za-z0-9]{20}|PRIVATE KEY/.test(rest) || [/[a-z][A-Z]/, /\d/].every((sign) => sign.test(rest));
}

/** For the guardrail: only what is surely a lasting key, since a finding stops the call. */
export const secretKeys: Detector = {
  kind: "secret",
  find: (text) =>
    confirmedMatches(text, SECRET_KEY, (match) => spanOf(match)).filter(({ start, end }) =>
      looksRandom(text.slice(start, end)),
    ),
};

/** For redaction, which loses little by hiding too much. */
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
