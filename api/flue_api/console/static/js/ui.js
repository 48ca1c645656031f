// Preact, with htm's templates in place of JSX. Neither ever parses a value as HTML.

import htm from "../vendor/htm/htm.mjs";
import { h } from "../vendor/preact/preact.mjs";

export * from "../vendor/preact/hooks.mjs";
export { createContext, h, render } from "../vendor/preact/preact.mjs";
export const html = htm.bind(h);
