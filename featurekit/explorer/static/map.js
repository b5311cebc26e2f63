// The map of the features. Drawing around points selects them, a click opens one, and the wheel zooms.

import { allPositions, data, previewAddress } from "./data.js";
import { byId, clamp, freshContext, onNextFrame, tracePolygon } from "./dom.js";
import { lassoPoints, lassoText } from "./selection.js";
import { changeView } from "./view.js";

const MARGIN = 12;
const REACH = 8;
const LASSO_STEP = 10;
const canvas = byId("map");
const preview = byId("map-preview");
/** The part of the unit square that is in sight. */
const sight = { left: 0, top: 0, side: 1 };
let selected = [];
let colourOf;
let stroke = null;

/** Return the function that takes a place on the map to a point on the canvas. */
function projection() {
  const width = (canvas.clientWidth - 2 * MARGIN) / sight.side;
  const height = (canvas.clientHeight - 2 * MARGIN) / sight.side;
  return ([x, y]) => [MARGIN + (x - sight.left) * width, MARGIN + (y - sight.top) * height];
}

/** Return the place on the map of a point on the canvas. It may lie just outside the map, so that a lasso can too. */
const placeOf = ([x, y]) => [
  sight.left + (sight.side * (x - MARGIN)) / (canvas.clientWidth - 2 * MARGIN),
  sight.top + (sight.side * (y - MARGIN)) / (canvas.clientHeight - 2 * MARGIN),
];

function drawPoints(context, positions, colour) {
  const { x, y } = data.map;
  const project = projection();
  const radius = clamp(90 / Math.sqrt(x.length) / sight.side, 0.8, 4);
  for (const at of positions) {
    if (x[at] === null) continue;
    const [left, top] = project([x[at], y[at]]);
    context.fillStyle = colour(at);
    if (radius < 1.5) {
      context.fillRect(left - radius, top - radius, 2 * radius, 2 * radius); // At this size it looks like a circle.
    } else {
      context.beginPath();
      context.arc(left, top, radius, 0, 2 * Math.PI);
      context.fill();
    }
  }
}

const redraw = onNextFrame(() => {
  const context = freshContext(canvas);
  if (!data.map) return;
  if (selected.length < data.map.x.length) drawPoints(context, allPositions(), () => "#2b323e");
  context.globalAlpha = 0.85;
  drawPoints(context, selected, colourOf);
  tracePolygon(context, stroke ?? lassoPoints().map(projection()));
  context.strokeStyle = "#e6e9ef";
  context.setLineDash([4, 3]);
  context.stroke();
});

export function drawMap(positions, colouring) {
  selected = positions;
  colourOf = colouring;
  byId("map-status").hidden = Boolean(data.map);
  if (data.failures.has("map")) byId("map-status").textContent = `There is no map: ${data.failures.get("map")}.`;
  redraw();
}

/** Return the selected image that is nearest to the pointer, or undefined if none is within reach. */
function pointedAt({ offsetX, offsetY }) {
  const project = projection();
  let nearest;
  let least = REACH;
  for (const at of data.map ? selected : []) {
    if (data.map.x[at] === null) continue;
    const [x, y] = project([data.map.x[at], data.map.y[at]]);
    const distance = Math.hypot(x - offsetX, y - offsetY);
    if (distance < least) [nearest, least] = [at, distance];
  }
  return nearest;
}

function showPreview(event) {
  const position = pointedAt(event);
  preview.hidden = position === undefined;
  if (preview.hidden) return;
  if (preview.getAttribute("src") !== previewAddress(position)) preview.src = previewAddress(position);
  preview.style.left = `${event.offsetX + (event.offsetX > canvas.clientWidth / 2 ? -135 : 15)}px`;
  preview.style.top = `${clamp(event.offsetY - 60, 0, canvas.clientHeight - 120)}px`;
}

canvas.onpointerdown = (event) => {
  canvas.setPointerCapture(event.pointerId);
  preview.hidden = true;
  stroke = [[event.offsetX, event.offsetY]];
};

canvas.onpointermove = (event) => {
  if (!stroke) return showPreview(event);
  const [x, y] = stroke.at(-1);
  if (Math.hypot(event.offsetX - x, event.offsetY - y) >= LASSO_STEP) stroke.push([event.offsetX, event.offsetY]);
  redraw();
};

canvas.onpointerup = (event) => {
  const points = stroke ?? [];
  const position = pointedAt(event);
  stroke = null;
  if (points.length > 2) changeView({ lasso: lassoText(points.map(placeOf)) });
  else changeView(position === undefined ? { lasso: "" } : { film: data.images.handles[position] });
};

canvas.onpointerleave = () => {
  preview.hidden = true;
};

canvas.onwheel = (event) => {
  event.preventDefault();
  const [x, y] = placeOf([event.offsetX, event.offsetY]);
  const side = clamp(sight.side * Math.exp(event.deltaY / 500), 0.02, 1);
  sight.left = clamp(x - ((x - sight.left) * side) / sight.side, 0, 1 - side);
  sight.top = clamp(y - ((y - sight.top) * side) / sight.side, 0, 1 - side);
  sight.side = side;
  redraw();
};

new ResizeObserver(redraw).observe(canvas);
