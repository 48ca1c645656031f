// Unsent messages. A draft outlives a change of page and a reload, except that a reload loses its files.

import { useEffect, useReducer } from "../ui.js";

const EMPTY = { text: "", files: [], lostFiles: [] };
const drafts = new Map();
const changes = new EventTarget();
const storageName = (name) => `flue.unsent ${name}`;

export function readDraft(name) {
  if (!drafts.has(name))
    drafts.set(name, { ...EMPTY, ...JSON.parse(sessionStorage.getItem(storageName(name))) });
  return drafts.get(name);
}

export function changeDraft(name, changed) {
  const draft = { ...readDraft(name), ...changed };
  drafts.set(name, draft);
  changes.dispatchEvent(new Event("change"));
  const afterReload = { files: [], lostFiles: [...draft.lostFiles, ...draft.files.map((file) => file.name)] };
  sessionStorage.setItem(storageName(name), JSON.stringify({ ...draft, ...afterReload }));
}

export function discardDraft(name) {
  drafts.delete(name);
  sessionStorage.removeItem(storageName(name));
  changes.dispatchEvent(new Event("change"));
}

export const forgetDrafts = () => drafts.clear();

export function useDraft(name) {
  const [, redraw] = useReducer((count) => count + 1, 0);
  useEffect(() => {
    redraw();
    changes.addEventListener("change", redraw);
    return () => changes.removeEventListener("change", redraw);
  }, []);
  return [readDraft(name), (changed) => changeDraft(name, changed)];
}
