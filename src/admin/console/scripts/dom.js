// Builds elements. Strings always become text nodes, so nothing that an event holds can become markup.

/** `h("button.primary", {onclick}, "Save")`. Attributes and children that are null, undefined or false are left out. */
export function h(selector, ...content) {
  const [tag, ...classes] = selector.split(".");
  return build(document.createElement(tag), classes, content);
}

/** Like `h`, for SVG. */
export function svg(selector, ...content) {
  const [tag, ...classes] = selector.split(".");
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), classes, content);
}

function build(element, classes, content) {
  if (classes.length > 0) element.classList.add(...classes);
  const attributes = content[0]?.constructor === Object ? content.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (isPresent(value)) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, content);
}

const isPresent = (value) => value !== null && value !== undefined && value !== false;

/** Replaces the children of `element`. */
export function fill(element, ...children) {
  const fragment = document.createDocumentFragment();
  for (const child of children.flat(Infinity).filter(isPresent)) fragment.append(child);
  element.replaceChildren(fragment);
  return element;
}

/** Leaves unchanged text alone, so that a selection survives polling. */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/** Gives a function of data that refills `element` only when the data changes, so that focus survives polling. */
export function redrawer(element, draw) {
  let drawn;
  return (data) => {
    const key = JSON.stringify([data]);
    if (key !== drawn) fill(element, draw(data));
    drawn = key;
  };
}
