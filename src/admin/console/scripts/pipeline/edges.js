// The arrows between the stages of the picture. CSS places the stages, and the arrows follow them.

import { svg } from "../dom.js";

/** Arrows meet a stage near its top, so that the stages of one row are joined by straight lines. */
const PORT = 26;
const HEAD = 6;

export class Edges {
  element = svg("svg.edges", { "aria-hidden": "true" });
  #edges = [];
  #observer = new ResizeObserver(() => this.#route());

  /** Gives a function that says whether events are taking this way. */
  add(from, to, tone) {
    const [line, head] = [svg("path"), svg("path.head")];
    const group = svg(`g.${tone}`, line, head);
    this.element.append(group);
    this.#edges.push({ from, to, line, head });
    for (const element of [from, to, this.element]) this.#observer.observe(element);
    return (isFlowing) => group.classList.toggle("is-flowing", isFlowing);
  }

  disconnect() {
    this.#observer.disconnect();
  }

  #route() {
    const origin = this.element.getBoundingClientRect();
    const place = (element) => {
      const { x, y, width, height } = element.getBoundingClientRect();
      return new DOMRect(x - origin.x, y - origin.y, width, height);
    };
    for (const { from, to, line, head } of this.#edges) {
      const paths = arrow(place(from), place(to));
      line.setAttribute("d", paths.line);
      head.setAttribute("d", paths.head);
    }
  }
}

function arrow(start, end) {
  const [x1, tip, direction] = start.x < end.x ? [start.right, end.left, 1] : [start.left, end.right, -1];
  const [x2, y2] = [tip - direction * HEAD, end.top + PORT];
  const y1 = Math.max(Math.min(y2, start.bottom - PORT), start.top + PORT);
  const middle = (x1 + x2) / 2;
  return {
    line: `M${x1} ${y1}C${middle} ${y1} ${middle} ${y2} ${x2} ${y2}`,
    head: `M${tip} ${y2}L${x2} ${y2 - 4}v8z`,
  };
}
