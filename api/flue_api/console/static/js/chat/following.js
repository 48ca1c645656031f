// A live transcript: one snapshot, then the stream from its offset, through any number of reconnects.

import { createParser } from "../../vendor/eventsource-parser/index.js";
import { get, request } from "../api.js";
import { parseJson } from "../json.js";
import { refresh } from "../resources.js";
import { useEffect, useState } from "../ui.js";
import { fold } from "./transcript.js";

const PAGE = 60;
const RECONNECT_MS = 1000;
/** The server speaks every 15 s, so a connection this quiet is dead. */
const SILENCE_MS = 45_000;
/** After these, statuses and lists elsewhere on the page are out of date. */
const NEWS = ["message-appended", "data-part", "submission-settled"];

export function useTranscript({ path, tenant }) {
  const [transcript, setTranscript] = useState();
  const [error, setError] = useState();

  useEffect(() => {
    const leaving = new AbortController();
    follow({ path, tenant, signal: leaving.signal }, setTranscript, setError);
    return () => leaving.abort();
  }, [path, tenant]);

  async function loadOlder() {
    const page = await get(path, { tenant, query: { before: transcript.before, limit: PAGE } });
    setTranscript((now) => ({ ...now, before: page.before, messages: [...page.messages, ...now.messages] }));
  }

  return { data: transcript, error, loadOlder };
}

async function follow({ path, tenant, signal }, setTranscript, setError) {
  let offset;
  while (!signal.aborted) {
    try {
      if (!offset) {
        const snapshot = await get(path, { tenant, query: { limit: PAGE } });
        setTranscript(snapshot);
        offset = snapshot.offset;
      }
      await readUpdates({ path, tenant, signal }, offset, (chunks, next) => {
        offset = next;
        setError(undefined);
        if (chunks.length) setTranscript((transcript) => chunks.reduce(fold, transcript));
        if (chunks.some((chunk) => NEWS.includes(chunk.type))) refresh();
      });
    } catch (error) {
      if (error.status === 416) offset = undefined;
      setError(error);
    }
    await new Promise((resolve) => setTimeout(resolve, RECONNECT_MS));
  }
}

/** Not EventSource, which cannot send the credential in a header. */
async function readUpdates({ path, tenant, signal }, offset, onPage) {
  const silence = new AbortController();
  const watch = () => setTimeout(() => silence.abort(), SILENCE_MS);
  let [timer, held] = [watch(), []];
  const parser = createParser({
    // Chunks wait for the offset that covers them, or a reconnect between the two would repeat them.
    onEvent({ event, data }) {
      if (event === "data") held = held.concat(parseJson(data));
      else if (event === "control") onPage(held.splice(0), JSON.parse(data).streamNextOffset);
    },
  });
  try {
    const query = { view: "updates", live: "sse", offset };
    const response = await request(path, {
      tenant,
      query,
      signal: AbortSignal.any([signal, silence.signal]),
    });
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    for (let piece; !(piece = await reader.read()).done;) {
      clearTimeout(timer);
      timer = watch();
      parser.feed(piece.value);
    }
  } finally {
    clearTimeout(timer);
  }
}
