// Stands in for a service that takes slow jobs over HTTP, and calls a webhook when one is done.

import { Hono } from "hono";
import { listen } from "./listen.ts";

interface Job {
  town: string;
  /** The service keeps it, and sends it back with the result. */
  token: string;
}

/** Your side. With no service to send the job to, it lets you play the service from the command line. */
export async function submitJob(job: Job, signal: AbortSignal): Promise<void> {
  const url = process.env.CLUSTER_URL;
  if (!url) return console.error(`There is no CLUSTER_URL. Complete the forecast yourself, with ${job.token}`);
  const response = await fetch(url, { method: "POST", body: JSON.stringify(job), signal });
  if (!response.ok) throw new Error(`The cluster answered ${response.status}.`);
}

/** The service's side. */
export async function openCluster() {
  const jobs: Job[] = [];
  const server = await listen(
    new Hono().post("/", async (c) => {
      jobs.push(await c.req.json<Job>());
      return c.body(null, 202);
    }),
  );

  /** Posts a job's result, and gives the webhook's answer. */
  async function deliver({ token }: Job, webhookUrl: string): Promise<string> {
    const body = JSON.stringify({ token, forecast: { customersPerDay: 310 } });
    const response = await fetch(webhookUrl, { method: "POST", body });
    return `${response.status} ${await response.text()}`;
  }

  return { ...server, jobs, deliver };
}
