// The page's place is in the URL's fragment, so that the server needs to know no routes.

import { withQuery } from "./api.js";
import { useEffect, useState } from "./ui.js";

export const link = (path, query) => `#${withQuery(path, query)}`;

export const conversationLink = (uid, tab, query) =>
  link(`/conversations/${uid}${tab ? `/${tab}` : ""}`, query);

export const go = (target) => location.assign(target);

/** Without a history entry, as for a filter. */
export const replace = (target) => location.replace(target);

function current() {
  const [path, query] = location.hash.slice(1).split(/\?(.*)/);
  return { segments: path.split("/").filter(Boolean), query: Object.fromEntries(new URLSearchParams(query)) };
}

export function useRoute() {
  const [route, setRoute] = useState(current);
  useEffect(() => {
    const update = () => setRoute(current());
    update();
    addEventListener("hashchange", update);
    return () => removeEventListener("hashchange", update);
  }, []);
  return route;
}

/** Ids come from the address bar and go into API paths, where they must stay one segment. */
export const isId = (text) => /^[\w-]+$/.test(text ?? "");
