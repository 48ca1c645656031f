// Numbers and times, for people.

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
const relative = new Intl.RelativeTimeFormat("en", { style: "short" });
const UNITS = [
  ["day", 86_400],
  ["hour", 3600],
  ["minute", 60],
];

export const count = (number) => (number < 10_000 ? number.toLocaleString("en") : compact.format(number));

export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

/** With no end, until now. */
export const secondsBetween = (start, end) =>
  Math.max(0, ((end ? Date.parse(end) : Date.now()) - Date.parse(start)) / 1000);

export function duration(seconds) {
  const rounded = (number) => Number(number.toFixed(1));
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 60) return `${rounded(seconds)} s`;
  if (seconds < 3600) return `${rounded(seconds / 60)} min`;
  return seconds < 86_400 ? `${rounded(seconds / 3600)} h` : `${rounded(seconds / 86_400)} d`;
}

export function fromNow(timestamp) {
  const seconds = (Date.parse(timestamp) - Date.now()) / 1000;
  const [unit, length] = UNITS.find(([, length]) => Math.abs(seconds) >= length) ?? ["second", 1];
  if (unit === "second" && seconds < 2) return "just now";
  return relative.format(Math.round(seconds / length), unit);
}

export function size(bytes) {
  if (bytes < 1000) return `${bytes} B`;
  return bytes < 1e6 ? `${Math.round(bytes / 1000)} kB` : `${(bytes / 1e6).toFixed(1)} MB`;
}

/** An unknown price is never shown as nothing to pay. */
export function cost({ pricedCost, unpricedRequests }) {
  const dollars = `$${pricedCost.toFixed(pricedCost && pricedCost < 1 ? 4 : 2)}`;
  if (!unpricedRequests) return dollars;
  return pricedCost ? `at least ${dollars}` : "price unknown";
}

export const spending = (usage) =>
  `${usage.estimatedRequests ? "about " : ""}${plural(usage.totalTokens, "token")} · ${cost(usage)}`;

/** "/agents/a/b/sub/c/d" reads "a/b › c/d". */
export function readablePath(path) {
  const segments = path.split("/").slice(1).map(decodeURIComponent);
  const hops = segments.flatMap((_, at) => (at % 3 ? [] : `${segments[at + 1]}/${segments[at + 2]}`));
  return hops.join(" › ");
}
