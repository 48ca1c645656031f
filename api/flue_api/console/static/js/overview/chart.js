// A time series, drawn by uPlot. The legend shows the point under the cursor, and a summary otherwise.

import uPlot from "../../vendor/uplot/uPlot.esm.js";
import { html, useEffect, useRef } from "../ui.js";

const HEIGHT = 170;
// A canvas cannot read the theme's variables, so these are chosen to suit both themes.
export const COLOURS = {
  blue: "#6c70ee",
  teal: "#1a9fb5",
  green: "#2aa56c",
  red: "#e5534b",
  grey: "#8a8f9c",
};
const AXIS = { stroke: "#808694", font: "11px Helvetica, Arial, sans-serif", ticks: { show: false } };
const WHOLE_STEPS = [0, 1, 2, 3, 4, 5, 6].flatMap((power) => [1, 2, 5].map((step) => step * 10 ** power));
const TIME_STEPS = [1, 2, 5, 10, 15, 30, 60, 120, 240, 360, 720, 1440, 2880, 5760].map(
  (minutes) => minutes * 60,
);

/** `lines` are `{label, field, colour}`. `kind` is "area" or "stacked" for counts, or else "lines". */
export function Chart({ title, summary, points, ...design }) {
  const [box, plot] = [useRef(), useRef()];

  useEffect(() => {
    plot.current = new uPlot({ width: box.current.clientWidth, ...options(design) }, [], box.current);
    const resizes = new ResizeObserver(([{ contentRect }]) => {
      plot.current.setSize({ width: contentRect.width, height: HEIGHT });
    });
    resizes.observe(box.current);
    return () => {
      resizes.disconnect();
      plot.current.destroy();
    };
  }, []);
  useEffect(() => plot.current.setData(columns(points, design)), [points]);

  return html`<figure class="card padded chart">
    <figcaption class="row spread"><h2>${title}</h2><small class="muted">${summary}</small></figcaption>
    <div role="img" aria-label="${title}: ${summary}" ref=${box}></div>
  </figure>`;
}

/** Stacked bars are running totals, the tallest drawn first. */
function columns(points, { lines, kind }) {
  const height = (point, at) =>
    kind === "stacked"
      ? lines.slice(at).reduce((sum, { field }) => sum + point[field], 0)
      : point[lines[at].field];
  const times = points.map((point) => Date.parse(point.at) / 1000);
  return [times, ...lines.map((_, at) => points.map((point) => height(point, at) ?? null))];
}

function options({ lines, kind, format }) {
  const isCount = kind !== "lines";
  const looks = {
    area: (colour) => ({ width: 1.5, fill: `${colour}30`, points: { show: false } }),
    lines: (colour) => ({ width: 1.5, spanGaps: true, points: { show: true, size: 4, fill: colour } }),
    stacked: (colour) => ({
      width: 0,
      fill: colour,
      paths: uPlot.paths.bars({ size: [0.75] }),
      points: { show: false },
    }),
  };
  const value = (plot, drawn, series, at) => {
    if (drawn == null) return "";
    return format(kind === "stacked" ? drawn - (plot.data[series + 1]?.[at] ?? 0) : drawn);
  };
  const moment = (plot, seconds) => {
    const isLong = plot.scales.x.max - plot.scales.x.min > 2 * 86_400;
    const shape = isLong
      ? { month: "short", day: "numeric" }
      : { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
    return seconds == null ? "" : new Date(seconds * 1000).toLocaleString("en", shape);
  };
  return {
    height: HEIGHT,
    cursor: { y: false, drag: { x: false }, points: { show: false } },
    scales: { y: { range: (_, __, most) => [0, Math.max((most ?? 0) * 1.15, isCount ? 4 : most ? 0 : 1)] } },
    axes: [
      {
        ...AXIS,
        size: 26,
        space: 70,
        incrs: TIME_STEPS,
        grid: { show: false },
        values: (plot, all) => all.map((at) => moment(plot, at)),
      },
      {
        ...AXIS,
        size: isCount ? 38 : 54,
        grid: { stroke: "#80869428", width: 1 },
        values: (_, all) => all.map((each) => (each ? format(each) : "0")),
        ...(isCount && { incrs: WHOLE_STEPS }),
      },
    ],
    series: [
      { label: " ", value: moment },
      ...lines.map(({ label, colour }) => ({ label, stroke: colour, value, ...looks[kind](colour) })),
    ],
  };
}
