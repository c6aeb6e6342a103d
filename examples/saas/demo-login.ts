import { parse } from "hono/utils/cookie";
import type { Login } from "pawl/http";

// NOT A REAL LOGIN: the page sets a cookie to say who it wants to be, and this believes it.
// In your application, `authenticate` looks up a session or verifies a token.

export const TENANTS = ["acme", "globex"];

const ACCOUNTS: Login[] = TENANTS.flatMap((tenant) => [
  { tenant, actor: `${tenant}-customer`, roles: [] },
  { tenant, actor: `${tenant}-manager`, roles: ["manager"] },
]);

export function authenticate(request: Request): Login | undefined {
  const { demo_account } = parse(request.headers.get("cookie") ?? "");
  return ACCOUNTS.find(({ actor }) => actor === demo_account);
}
