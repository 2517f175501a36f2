// A small area chart of the last minutes.

import { svg } from "../dom.js";
import { LONGEST_GAP_MS } from "../history.js";

const [WIDTH, HEIGHT] = [300, 40];

/** `draw` takes `[{at, value}]`, oldest first. They fill the width, and the value axis begins at zero. */
export function chart() {
  const [area, line] = [svg("path.area"), svg("path.line")];
  const attributes = { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, preserveAspectRatio: "none", "aria-hidden": "true" };
  const element = svg("svg.chart", attributes, area, line);

  function draw(points) {
    element.classList.toggle("is-flat", !points.some(({ value }) => value > 0));
    if (points.length < 2) return;
    const end = points.at(-1).at;
    const span = end - points[0].at;
    const top = Math.max(...points.map((point) => point.value), 1) * 1.25;
    const x = ({ at }) => (WIDTH * (1 - (end - at) / span)).toFixed(1);
    const y = ({ value }) => ((HEIGHT - 1) * (1 - value / top)).toFixed(1);
    const trace = (run) => `M${run.map((point) => `${x(point)} ${y(point)}`).join("L")}`;
    const runs = unbrokenRuns(points);
    line.setAttribute("d", runs.map(trace).join(""));
    area.setAttribute("d", runs.map((run) => `${trace(run)}V${HEIGHT}H${x(run[0])}Z`).join(""));
  }

  return { element, draw };
}

/** A time when the tab was hidden or the instance away stays blank. */
function unbrokenRuns(points) {
  const runs = [];
  points.forEach((point, index) => {
    if (index === 0 || point.at - points[index - 1].at > LONGEST_GAP_MS) runs.push([]);
    runs.at(-1).push(point);
  });
  return runs;
}
