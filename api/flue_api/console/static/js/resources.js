// Server data that keeps itself fresh.

import { get } from "./api.js";
import { reportRead } from "./outage.js";
import { recall, remember } from "./place.js";
import { useEffect, useState } from "./ui.js";

export const RETRY_MS = 3000;
const MOST_EMPTY_PAGES = 10;
const changes = new EventTarget();

/** Make everything on the page read again, after an action or a sign of news. */
export const refresh = () => changes.dispatchEvent(new Event("change"));

document.addEventListener("visibilitychange", refresh);

/**
 * `{data, error}` of `load()`, run again after `every` ms (0 for never) while the tab is visible.
 * The last data stays through a failure, and goes when `key` changes. `inputs` also cause a new read.
 */
export function usePolled(key, load, every, inputs = []) {
  const [result, setResult] = useState({});
  useEffect(() => {
    let timer, isReading, isStale, isOver;

    async function read() {
      clearTimeout(timer);
      isStale = isReading;
      if (isReading) return;
      isReading = true;
      const outcome = await load().then(
        (data) => ({ data }),
        (error) => ({ error }),
      );
      isReading = false;
      if (isOver) return;
      reportRead(read, outcome.error);
      setResult((last) => ({ key, data: last.key === key ? last.data : undefined, ...outcome }));
      const pause = outcome.error?.isOutage ? RETRY_MS : every;
      if (isStale) read();
      else if (pause && !document.hidden) timer = setTimeout(read, pause);
    }

    read();
    changes.addEventListener("change", read);
    return () => {
      isOver = true;
      reportRead(read);
      clearTimeout(timer);
      changes.removeEventListener("change", read);
    };
  }, [key, every, ...inputs]);
  return result.key === key ? result : {};
}

export function useResource(path, { query, every = 2000 } = {}) {
  return usePolled(JSON.stringify([path, query]), () => get(path, { query }), every);
}

/** The items under `field` of a paged list. `more` is set while there is another page. */
export function useList(path, field, { query, every = 3000 } = {}) {
  const key = JSON.stringify([path, query]);
  const [depth, setDepth] = useState({});
  const pages = depth[key] ?? recall(key) ?? 1;

  async function load() {
    const items = [];
    let [cursor, isIndexing, filled, empty] = [undefined, false, 0, 0];
    // A filter examines a bounded number of rows for each page, so an empty page need not be the last.
    do {
      const page = await get(path, { query: { ...query, cursor } });
      items.push(...page[field]);
      cursor = page.nextCursor;
      isIndexing ||= page.indexing;
      if (page[field].length) filled += 1;
      else empty += 1;
    } while (cursor && filled < pages && empty < pages * MOST_EMPTY_PAGES);
    return { items, cursor, isIndexing };
  }

  function more() {
    remember(key, pages + 1);
    setDepth({ [key]: pages + 1 });
  }

  const { data, error } = usePolled(key, load, every, [pages]);
  return { data: data?.items, error, isIndexing: data?.isIndexing, more: data?.cursor && more };
}
