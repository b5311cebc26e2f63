// Helpers for the page's elements. Users' text is only ever set as text, and never parsed as HTML.

export const byId = (id) => document.getElementById(id);

/** Make an element with some properties. A child that is a string becomes a text node. */
export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

export function swatch(colour) {
  const made = element("span", { className: "swatch" });
  made.style.background = colour;
  return made;
}

/** Fill a drop-down list from `[value, text]` pairs. It is left alone if it has them, since it may be open. */
export function setOptions(select, pairs, value) {
  const content = JSON.stringify(pairs);
  if (select.dataset.content !== content) {
    select.dataset.content = content;
    select.replaceChildren(...pairs.map(([key, text]) => new Option(text, key)));
  }
  select.value = value;
}

/** Return a function that runs `draw` before the next frame, once however often it is called. */
export function onNextFrame(draw) {
  let isPending = false;
  return () => {
    if (isPending) return;
    isPending = true;
    requestAnimationFrame(() => {
      isPending = false;
      draw();
    });
  };
}

/** Clear a canvas, match it to the screen's pixels, and return its context in the page's units. */
export function freshContext(canvas) {
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = canvas.clientHeight * devicePixelRatio;
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  return context;
}

export function tracePolygon(context, points) {
  context.beginPath();
  for (const [x, y] of points) context.lineTo(x, y);
  context.closePath();
}

export const clamp = (value, low, high) => Math.min(high, Math.max(low, value));

export const countText = (count) => count.toLocaleString("en");

/** Write a field's value. A number that is not whole keeps three digits. */
export function valueText(value) {
  if (value === null) return "";
  return typeof value === "number" && !Number.isInteger(value) ? String(Number(value.toPrecision(3))) : String(value);
}

/** Write a label for reading, with commas between its findings. */
export const readable = (label) => label.replaceAll("|", ", ");

export const findingsOf = (label) => label.split("|").filter((name) => name.trim() && name !== "No Finding");
