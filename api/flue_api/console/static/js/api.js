// Calls to the API that served this page.

import { credential } from "./credential.js";
import { parseJson } from "./json.js";

const ROOT = new URL("..", location.href).href.replace(/\/$/, "");
const READ_TIMEOUT_MS = 30_000;

/** Fires "refused" when the server stops accepting the credential. */
export const access = new EventTarget();

export class ApiError extends Error {
  /** `status` is 0 if no answer came. */
  constructor(status, { type, message, details }) {
    super(message);
    Object.assign(this, { status, type, details, isOutage: [0, 502, 503, 504].includes(status) });
  }
}

export function unreachable() {
  throw new ApiError(0, { message: "The server cannot be reached." });
}

export function withQuery(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value != null && value !== "");
  return given.length ? `${path}?${new URLSearchParams(given)}` : path;
}

export async function request(path, { method, query, body, tenant, signal, secret = credential.get() } = {}) {
  const headers = {
    ...(secret && { Authorization: `Bearer ${secret}` }),
    ...(tenant && { "Flue-Tenant": tenant }),
    ...(body !== undefined && { "Content-Type": "application/json" }),
  };
  const options = { method, headers, signal, body: JSON.stringify(body), cache: "no-store" };
  const response = await fetch(ROOT + withQuery(path, query), options).catch(unreachable);
  if (response.ok) return response;
  if (response.status === 401 && secret === credential.get()) access.dispatchEvent(new Event("refused"));
  const envelope = await response.json().catch(() => null);
  throw new ApiError(
    response.status,
    envelope?.error ?? { message: `The server answered ${response.status}.` },
  );
}

async function json(path, options) {
  const response = await request(path, options);
  return { body: parseJson(await response.text().catch(unreachable)), headers: response.headers };
}

/** `{body, headers}` of a GET. */
export const read = (path, options) =>
  json(path, { signal: AbortSignal.timeout(READ_TIMEOUT_MS), ...options });
export const get = async (path, options) => (await read(path, options)).body;

const writing = (method) => async (path, options) => (await json(path, { method, ...options })).body;
export const post = writing("POST");
export const patch = writing("PATCH");
export const remove = writing("DELETE");
