import { type ParserPlugin, parse } from "@babel/parser";

/** Babel's nodes, loosely: only the fields that the scan reads. */
export interface Node extends Partial<Record<ChildField, Node>>, Partial<Record<ListField, Node[]>> {
  type: string;
  loc: { start: { line: number } };
  name?: string;
  computed?: boolean;
  operator?: string;
  importKind?: string;
  exportKind?: string;
  value?: unknown;
}

type ChildField =
  | "object"
  | "property"
  | "callee"
  | "key"
  | "id"
  | "init"
  | "left"
  | "right"
  | "source"
  | "local"
  | "imported"
  | "argument"
  | "expression"
  | "consequent"
  | "alternate"
  | "moduleReference";
type ListField = "arguments" | "properties" | "specifiers" | "params" | "quasis" | "expressions";

export interface Visit {
  node: Node;
  parent?: Visit;
  /** The parent's field that holds the node. */
  field?: string;
}

const TYPE_FIELDS = new Set(["typeAnnotation", "returnType", "typeParameters", "typeArguments", "implements"]);
const TYPE_DECLARATIONS = new Set(["TSInterfaceDeclaration", "TSTypeAliasDeclaration"]);
const WRAPPERS = /^(?:AwaitExpression|TS(?:As|Satisfies|NonNull|Instantiation)Expression|TSTypeAssertion)$/;

/** Every node of a file that exists at run time, parents first. Throws on a syntax error. */
export function visitsOf(source: string, file: string): Visit[] {
  const plugins: ParserPlugin[] = ["decorators-legacy", "decoratorAutoAccessors", "deprecatedImportAssert"];
  if (/\.[cm]?tsx?$/.test(file)) plugins.push("typescript");
  // In a .ts file, <T>x is a cast.
  if (!/\.[cm]?ts$/.test(file)) plugins.push("jsx");
  const { program } = parse(source.replace(/^\uFEFF/, ""), {
    sourceType: "unambiguous",
    plugins,
    attachComment: false,
    createImportExpressions: true,
    allowReturnOutsideFunction: true,
    allowUndeclaredExports: true,
  });
  const visits: Visit[] = [{ node: program as unknown as Node }];
  for (const parent of visits) {
    for (const [field, value] of Object.entries(parent.node)) {
      if (TYPE_FIELDS.has(field)) continue;
      for (const node of [value].flat() as (Node | null)[]) {
        if (typeof node?.type !== "string" || TYPE_DECLARATIONS.has(node.type)) continue;
        if (node.importKind !== "type" && node.exportKind !== "type") visits.push({ node, parent, field });
      }
    }
  }
  return visits;
}

export function unwrap(node: Node | undefined): Node | undefined {
  return node && WRAPPERS.test(node.type) ? unwrap(node.expression ?? node.argument) : node;
}

export const isMember = (node: Node): boolean => node.type.endsWith("MemberExpression");
export const isCall = (node: Node): boolean => /(?:Call|New)Expression$/.test(node.type);

/** Stands for a piece of a string that is known only at run time. */
export const UNKNOWN = "\0";
const MAX_HOPS = 12;
const MAX_STRINGS = 16;

/** What a file's names stand for. Scopes are not told apart, which errs on the side of a report. */
export class Bindings {
  readonly #values = new Map<string, Node[]>();
  readonly #strings = new Map<Node, string[]>();
  /** A local name, and the export that it holds, as in ["ai", "generateText"]. */
  readonly #origins = new Map<string, string[]>();

  constructor(visits: Visit[]) {
    for (const { node, parent } of visits) {
      const [target, value] = node.type === "AssignmentExpression" ? [node.left, node.right] : [node.id, node.init];
      if (target?.name && value)
        this.#values.set(target.name, [...(this.#values.get(target.name) ?? []).slice(-MAX_STRINGS), value]);
      if (/^Import\w*Specifier$/.test(node.type)) {
        const exported = node.imported ? [node.imported.name ?? String(node.imported.value)] : [];
        this.#bind(node.local, [String(parent?.node.source?.value), ...exported]);
      } else if (node.moduleReference?.expression) this.#bind(node.id, [String(node.moduleReference.expression.value)]);
      else if (value) this.#bind(target, this.originOf(value));
      else if (node.callee?.property?.name === "then")
        this.#bind(node.arguments?.[0]?.params?.[0], this.originOf(node.callee.object));
    }
  }

  /** The module and the path of exports that an expression comes from. */
  originOf(wrapped: Node | undefined): string[] | undefined {
    const node = unwrap(wrapped);
    if (!node) return undefined;
    if (node.type === "Identifier") return this.#origins.get(node.name ?? "");
    if (node.type === "ImportExpression") return this.stringsOf(node.source).slice(0, 1);
    if (node.callee?.name === "require") return this.stringsOf(node.arguments?.[0]).slice(0, 1);
    const owner = isMember(node) ? this.originOf(node.object) : undefined;
    return owner && [...owner, ...this.keysOf(node).slice(0, 1)];
  }

  /** The names that a member expression or a property may have. */
  keysOf(node: Node): string[] {
    const key = node.property ?? node.key;
    return !node.computed && key?.name ? [key.name] : this.stringsOf(key);
  }

  /** The strings that an expression may evaluate to. */
  stringsOf(wrapped: Node | undefined, hops = 0): string[] {
    const node = unwrap(wrapped);
    if (!node || hops > MAX_HOPS) return [UNKNOWN];
    const strings =
      this.#strings.get(node) ?? this.#evaluate(node, (child) => this.stringsOf(child, hops + 1)).slice(0, MAX_STRINGS);
    this.#strings.set(node, strings);
    return strings;
  }

  #evaluate(node: Node, strings: (child: Node | undefined) => string[]): string[] {
    const concat = (heads: string[], tails: string[]): string[] =>
      heads.flatMap((head) => tails.map((tail) => (head + tail).slice(0, 1_000))).slice(0, MAX_STRINGS);
    switch (node.type) {
      case "StringLiteral":
        return [String(node.value)];
      case "Identifier":
        return this.#values.get(node.name ?? "")?.flatMap(strings) ?? [UNKNOWN];
      case "BinaryExpression":
        return concat(strings(node.left), strings(node.right));
      case "LogicalExpression":
      case "ConditionalExpression":
        return [node.left ?? node.consequent, node.right ?? node.alternate].flatMap(strings);
      case "TemplateLiteral":
        return (node.quasis ?? []).reduce(
          (heads, quasi, index) => {
            const hole = node.expressions?.[index];
            return concat(concat(heads, [(quasi.value as { raw: string }).raw]), hole ? strings(hole) : [""]);
          },
          [""],
        );
      case "NewExpression":
        return node.callee?.name === "URL"
          ? concat(node.arguments?.[1] ? strings(node.arguments[1]) : [""], strings(node.arguments?.[0]))
          : [UNKNOWN];
      case "ObjectExpression":
        // The options of an HTTP client.
        return (node.properties ?? [])
          .filter(({ key }) => /^(?:url|host|hostname|path)$/.test(key?.name ?? ""))
          .flatMap(({ value }) => strings(value as Node));
      default:
        return [UNKNOWN];
    }
  }

  #bind(target: Node | undefined, origin: string[] | undefined): void {
    if (!target || !origin) return;
    if (target.name) this.#origins.set(target.name, origin);
    else if (target.type === "AssignmentPattern") this.#bind(target.left, origin);
    for (const property of target.properties ?? []) {
      if (property.argument) this.#bind(property.argument, origin);
      else this.#bind(property.value as Node, [...origin, ...this.keysOf(property).slice(0, 1)]);
    }
  }
}
