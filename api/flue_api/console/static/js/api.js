// Calls to the API that served this page.

import { credential } from "./credential.js";
import { parseJson } from "./json.js";

const ROOT = new URL("..", location.href).href.replace(/\/$/, "");
const READ_TIMEOUT_MS = 30_000;

/** Fires "refused" when the server stops accepting the credential. */
export const access = new EventTarget();

export class ApiError extends Error {
  /** `status` is 0 if no answer came. */
  constructor(status, { message, details }) {
    super(message);
    Object.assign(this, { status, details });
  }
}

export function withQuery(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value != null && value !== "");
  return given.length ? `${path}?${new URLSearchParams(given)}` : path;
}

export async function request(path, { method, query, body, tenant, signal, secret = credential.get() } = {}) {
  const headers = {
    ...(secret && { Authorization: `Bearer ${secret}` }),
    ...(tenant && { "Flue-Tenant": tenant }),
    ...(body && { "Content-Type": "application/json" }),
  };
  const options = { method, headers, signal, body: body && JSON.stringify(body), cache: "no-store" };
  const response = await fetch(ROOT + withQuery(path, query), options).catch(() => {
    throw new ApiError(0, { message: "The server cannot be reached." });
  });
  if (response.ok) return response;
  if (response.status === 401 && secret === credential.get()) access.dispatchEvent(new Event("refused"));
  const envelope = await response.json().catch(() => null);
  throw new ApiError(
    response.status,
    envelope?.error ?? { message: `The server answered ${response.status}.` },
  );
}

const json = async (path, options) => parseJson(await (await request(path, options)).text());

export const get = (path, options) =>
  json(path, { signal: AbortSignal.timeout(READ_TIMEOUT_MS), ...options });
export const post = (path, options) => json(path, { method: "POST", ...options });
export const remove = (path, options) => json(path, { method: "DELETE", ...options });
