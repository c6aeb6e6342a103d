import { Bindings, isCall, isMember, type Node, UNKNOWN, unwrap, type Visit, visitsOf } from "./boundary-syntax.ts";

const MODEL_METHOD = /^do(?:Generate|Stream)$/;
const AI_PACKAGE = /^(?:ai(?:\/rsc)?|@ai-sdk\/rsc)$/;
const AI_CALLER =
  /^(?:experimental_)?(?:(?:generate|stream)(?:Text|Object|UI|Image|Speech|Video)|transcribe|(?:ToolLoop)?Agent|(?:create|pipe)AgentUIStream\w*)$/i;
const CLIENT_PACKAGE =
  /^(?:openai(?:\/(?:azure|index\S*))?|@anthropic-ai\/(?:\w+-)?sdk|@google\/(?:genai|generative-ai)|@google-cloud\/vertexai|groq-sdk|@mistralai\/mistralai)$/;
const CLIENT_METHOD = /\.(?:chat\.completions\.(?:create|parse|stream|runTools)|generateContent(?:Stream)?)$/;
// Twilio and others have these too, so they count only with a second sign.
const SHARED_METHOD = /\.(?:messages|responses|completions)\.(?:create|parse|stream)$/;
const HTTP_CALLER = /(?:fetch|\b(?:axios|got|ky|post|request))$/i;
const PROVIDER_HOST =
  /\b(?:api\.(?:openai\.com|anthropic\.com|groq\.com|mistral\.ai)|openai\.azure\.com|(?:generativelanguage|aiplatform)\.googleapis\.com|openrouter\.ai\/api)\b/;
const MODEL_PATH = /\/chat\/completions\b|:(?:streamG|g)enerateContent\b/;

type Rule = (visit: Visit, bindings: Bindings) => string | undefined;

const modelMethod: Rule = ({ node, parent, field }, bindings) => {
  const isRead =
    isMember(node) && parent?.node.operator !== "typeof" && !(parent?.node.operator === "=" && field === "left");
  const isDestructured = parent?.node.type === "ObjectPattern" && node.key && !isMiddlewareParameter(parent);
  const isReflected = isCall(node) && dottedName(node.callee, bindings) === "Reflect.get";
  const names = isReflected
    ? bindings.stringsOf(node.arguments?.[1])
    : isRead || isDestructured
      ? bindings.keysOf(node)
      : [];
  const method = names.find((name) => MODEL_METHOD.test(name));
  return method && `uses a model's ${method} directly`;
};

/** AI SDK middleware is part of the model, and so runs behind the transport. */
function isMiddlewareParameter({ parent, field }: Visit): boolean {
  const key = parent?.node.key ?? parent?.parent?.node.key;
  return field === "params" && /^wrap(?:Generate|Stream)$/.test(key?.name ?? "");
}

const aiFunction: Rule = (visit, bindings) => {
  const { node, parent } = visit;
  const from = node.type === "ExportSpecifier" ? parent?.node.source : undefined;
  const origin = from
    ? [String(from.value), node.local?.name ?? ""]
    : isUse(visit)
      ? bindings.originOf(node)
      : undefined;
  const [module = "", name = "", ...rest] = origin?.filter((step) => step !== "default") ?? [];
  if (!AI_PACKAGE.test(module) || rest.length > 0) return undefined;
  if (name.includes(UNKNOWN)) return `uses an export of "${module}" that is chosen at run time`;
  return AI_CALLER.test(name) ? `uses ${name} from "${module}"` : undefined;
};

const reExport: Rule = ({ node }) => {
  const module = node.type.startsWith("Export") ? node.source?.value : undefined;
  if (typeof module !== "string") return undefined;
  const isWhole =
    node.type === "ExportAllDeclaration" || node.specifiers?.some(({ type }) => type === "ExportNamespaceSpecifier");
  return CLIENT_PACKAGE.test(module) || (isWhole && AI_PACKAGE.test(module)) ? `re-exports "${module}"` : undefined;
};

const officialClient: Rule = ({ node }, bindings) => {
  if (!isCall(node)) return undefined;
  const [module = "", ...path] = bindings.originOf(node.callee) ?? [];
  if (node.type === "NewExpression" && CLIENT_PACKAGE.test(module) && !path.at(-1)?.endsWith("Error")) {
    return `creates a client from "${module}"`;
  }
  const name = dottedName(node.callee, bindings);
  const namesModel = node.arguments?.[0]?.properties?.some(({ key }) => key?.name === "model");
  const method =
    CLIENT_METHOD.exec(name) ?? (namesModel || /anthropic|claude|openai/i.test(name) ? SHARED_METHOD.exec(name) : null);
  return method ? `calls ${method[0].slice(1)} on a provider's client` : undefined;
};

const endpoint: Rule = ({ node }, bindings) => {
  if (!isCall(node) || !HTTP_CALLER.test(dottedName(node.callee, bindings))) return undefined;
  // app.post("/chat/completions", handler) serves the path, and calls nothing.
  const isRoute =
    node.arguments?.[0]?.type === "StringLiteral" && node.arguments.at(-1)?.type.endsWith("FunctionExpression");
  for (const url of bindings.stringsOf(node.arguments?.[0])) {
    const found = PROVIDER_HOST.exec(url) ?? (isRoute ? null : MODEL_PATH.exec(url));
    if (found) return `sends a request to ${found[0]}`;
    const path = ["/v1/messages", "/v1/responses"].find((known) => url.endsWith(UNKNOWN + known));
    if (path) return `sends a request to ${path}`;
  }
  return undefined;
};

/** A name where it is read, as opposed to where it is declared or is only a label. */
function isUse({ node, parent, field = "" }: Visit): boolean {
  if (isMember(node)) return true;
  if (node.type !== "Identifier" || !parent) return false;
  if (field === "key" || field === "property") return parent.node.computed === true;
  if (parent.node.type === "ExportSpecifier") return field === "local" && !parent.parent?.node.source;
  const declares = /^(?:id|params|local|imported|label)$/.test(field) || parent.parent?.node.type === "ObjectPattern";
  return !declares;
}

function dottedName(wrapped: Node | undefined, bindings: Bindings): string {
  const node = unwrap(wrapped);
  return node && isMember(node)
    ? `${dottedName(node.object, bindings)}.${bindings.keysOf(node)[0]}`
    : (node?.name ?? "");
}

const RULES = [modelMethod, aiFunction, reExport, officialClient, endpoint];

export function findModelCalls(source: string, file: string): { line: number; what: string }[] {
  const visits = visitsOf(source, file);
  const bindings = new Bindings(visits);
  const found = new Map<string, { line: number; what: string }>();
  for (const visit of visits) {
    for (const rule of RULES) {
      const what = rule(visit, bindings);
      const { line } = (visit.node.property ?? visit.node).loc.start;
      if (what) found.set(`${line} ${what}`, { line, what });
    }
  }
  return [...found.values()].sort((a, b) => a.line - b.line);
}
