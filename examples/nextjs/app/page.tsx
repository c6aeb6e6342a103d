import { headers } from "next/headers";
import { redirect } from "next/navigation";
import { readOrders } from "@/lib/database";
import { loginOf } from "@/lib/demo-login";
import { chooseModel } from "@/lib/model";
import { dollars } from "@/lib/money";
import { Conversation } from "./conversation";

export default async function Page({ searchParams }: { searchParams: Promise<{ chat?: string | string[] }> }) {
  if (!loginOf(await headers()))
    return (
      <p className="banner">
        The demo login is off. Put your own in <code>lib/demo-login.ts</code>.
      </p>
    );

  // The chat's id is in the address, so that a reload or a bookmark opens the same chat.
  const { chat } = await searchParams;
  if (!chat || typeof chat !== "string") redirect(`/?chat=${crypto.randomUUID()}`);
  const orders = await readOrders();

  return (
    <>
      <p className="banner">Demo login: every visitor is the same clerk. Model: {chooseModel().label}.</p>
      <main>
        <aside>
          <h1>Refund desk</h1>
          <ul aria-label="Orders">
            {orders.map(({ id, item, cents, refundedCents }) => (
              <li key={id}>
                <strong>{item}</strong>
                <span>{dollars(cents)}</span>
                <small>{id}</small>
                {refundedCents > 0 && <small className="refunded">{dollars(refundedCents)} refunded</small>}
              </li>
            ))}
          </ul>
          <a href="/">New chat</a>
        </aside>
        <Conversation key={chat} id={chat} />
      </main>
    </>
  );
}
