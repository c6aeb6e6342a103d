import type { Login } from "pawl/http";

// NOT A REAL LOGIN: the page says in a header who it wants to be, and this believes it.
// In your application, `authenticate` looks up a session or verifies a token.

export const TENANTS = ["acme", "globex"];

export const ACCOUNTS: Login[] = TENANTS.flatMap((tenant) => [
  { tenant, actor: `${tenant}-customer`, roles: [] },
  { tenant, actor: `${tenant}-manager`, roles: ["manager"] },
]);

export function authenticate(request: Request): Login | undefined {
  return ACCOUNTS.find(({ actor }) => actor === request.headers.get("x-demo-account"));
}
