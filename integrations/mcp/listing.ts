import { identityOf } from "../../base/digest.ts";
import { PawlError } from "../../base/errors.ts";
import { listPage, type McpClient, type McpDefinition } from "./client.ts";

/** As many as the 2.x client follows when it pages by itself. */
const MOST_PAGES = 64;

export interface Listed {
  definition: McpDefinition;
  /** Of all that the server says about the tool, its description and annotations included. */
  hash: string;
}

/** Each client's last listing, by the text of each definition. A schema that is the same object is compiled once. */
const lastListings = new WeakMap<McpClient, Map<string, Listed>>();

async function everyDefinition(client: McpClient, signal: AbortSignal | undefined): Promise<McpDefinition[]> {
  const pages: McpDefinition[][] = [];
  const followed = new Set<string>();
  for (let cursor: string | undefined; pages.length < MOST_PAGES; ) {
    const { tools, nextCursor } = await listPage(client, cursor, signal);
    pages.push(tools);
    // An empty string is a cursor like any other.
    if (nextCursor === undefined) return pages.flat();
    if (followed.has(nextCursor)) break;
    followed.add((cursor = nextCursor));
  }
  throw new PawlError(
    "limit_exceeded",
    `The MCP server's list of tools goes round in circles, or has more than ${MOST_PAGES} pages. Fix its paging; none of its tools is offered.`,
  );
}

export async function listTools(client: McpClient, signal: AbortSignal | undefined): Promise<Listed[]> {
  const definitions = await everyDefinition(client, signal);
  const last = lastListings.get(client);
  const listing = new Map<string, Listed>();
  for (const definition of definitions) {
    const text = JSON.stringify(definition);
    listing.set(text, last?.get(text) ?? { definition, hash: identityOf(definition) });
  }
  lastListings.set(client, listing);
  return [...listing.values()];
}
