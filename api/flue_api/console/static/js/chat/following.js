// A live transcript: one snapshot, then the updates from its offset, through any number of reconnects.

import { createParser } from "../../vendor/eventsource-parser/index.js";
import { get, read, request, unreachable } from "../api.js";
import { parseJson } from "../json.js";
import { reportRead } from "../outage.js";
import { recall, remember } from "../place.js";
import { refresh } from "../resources.js";
import { useEffect, useState } from "../ui.js";
import { currentTurn, wantTurn } from "./stream-turn.js";
import { fold } from "./transcript.js";

const PAGE = 60;
const PAUSE_MS = 1000;
const UNSERVED_PAUSE_MS = 10_000;
/** The server speaks every 15 s, so a connection this quiet is dead. */
const SILENCE_MS = 45_000;
/** After these, statuses and lists elsewhere on the page are out of date. */
const NEWS = ["message-appended", "data-part", "submission-settled", "conversation-reset"];

/** Read by `uid`, which still works when the agent is no longer served and its path is gone. */
const readHistory = (uid, query) => get(`/admin/instances/${uid}/history`, { query });

export function useTranscript({ uid, path, tenant }) {
  const [transcript, setTranscript] = useState();
  const [error, setError] = useState();
  const [isServed, setIsServed] = useState(true);

  useEffect(() => {
    const leaving = new AbortController();
    wantTurn(leaving.signal);
    follow({ uid, path, tenant, signal: leaving.signal }, { setTranscript, setError, setIsServed });
    return () => leaving.abort();
  }, [uid]);

  async function loadOlder() {
    const page = await readHistory(uid, { before: transcript.before, limit: PAGE });
    remember("history", page.before ? { from: page.before } : {});
    setTranscript((now) =>
      now.before === transcript.before
        ? {
            ...now,
            before: page.before,
            messages: [...page.messages, ...now.messages],
            settlements: [...page.settlements, ...now.settlements],
          }
        : now,
    );
  }

  return { data: transcript, error, isServed, loadOlder };
}

async function follow(source, { setTranscript, setError, setIsServed }) {
  let offset, incarnation;

  function onPage(chunks, next) {
    // After a deletion, another conversation may take the same path.
    if (chunks.some((chunk) => chunk.type === "stream-checkpoint" && chunk.incarnation !== incarnation))
      throw new Error("This conversation was deleted.");
    offset = next;
    report(undefined);
    setIsServed(true);
    const changes = chunks.filter((chunk) => chunk.type !== "stream-checkpoint");
    if (changes.length) setTranscript((transcript) => changes.reduce(fold, transcript));
    if (changes.some((chunk) => NEWS.includes(chunk.type))) refresh();
  }

  function report(error) {
    setError(error);
    reportRead(source, source.signal.aborted ? undefined : error);
  }

  source.signal.addEventListener("abort", () => reportRead(source));
  while (!source.signal.aborted) {
    let pause = PAUSE_MS;
    try {
      if (!offset) {
        const snapshot = await readHistory(source.uid, recall("history") ?? { limit: PAGE });
        setTranscript(snapshot);
        ({ offset, incarnation } = snapshot);
      }
      if (!currentTurn().aborted) await streamUpdates(source, offset, onPage);
      else if (!document.hidden) await pollUpdates(source, offset, onPage);
    } catch (error) {
      const isUnserved = error.status === 404 && Boolean(offset);
      if (isUnserved) setIsServed(false);
      if (isUnserved) pause = UNSERVED_PAUSE_MS;
      if (error.status === 410) remember("history", undefined);
      if (error.status === 416) offset = undefined;
      report(isUnserved ? undefined : error);
    }
    await new Promise((resolve) => setTimeout(resolve, pause));
  }
}

async function pollUpdates({ path, tenant }, offset, onPage) {
  for (let isBehind = true; isBehind;) {
    const { body, headers } = await read(path, { tenant, query: { view: "updates", offset } });
    offset = headers.get("Stream-Next-Offset");
    isBehind = !headers.has("Stream-Up-To-Date");
    onPage(body, offset);
  }
}

/** Until the stream ends or another tab takes the turn. Not EventSource, which cannot send a credential. */
async function streamUpdates({ path, tenant, signal }, offset, onPage) {
  const [turn, ending] = [currentTurn(), new AbortController()];
  const watch = () => setTimeout(() => ending.abort(), SILENCE_MS);
  let [timer, held] = [watch(), []];
  const parser = createParser({
    // Chunks wait for the offset that covers them, or a reconnect between the two would repeat them.
    onEvent({ event, data }) {
      if (event === "data") held = held.concat(parseJson(data));
      else if (event === "control") onPage(held.splice(0), JSON.parse(data).streamNextOffset);
    },
  });
  try {
    const response = await request(path, {
      tenant,
      query: { view: "updates", live: "sse", offset },
      signal: AbortSignal.any([signal, turn, ending.signal]),
    });
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    for (let piece; !(piece = await reader.read().catch(unreachable)).done;) {
      clearTimeout(timer);
      timer = watch();
      parser.feed(piece.value);
    }
  } catch (error) {
    if (!turn.aborted) throw error;
  } finally {
    clearTimeout(timer);
    ending.abort();
  }
}
