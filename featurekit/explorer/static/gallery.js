// The grid of images. Only the rows in sight have elements, so memory does not grow with scrolling.

import { data, decisionOf, labellingOf, labelOf, previewAddress, statusOf, suggestionOf } from "./data.js";
import { byId, element, findingsOf, onNextFrame, readable, swatch, valueText } from "./dom.js";
import { fieldNamed } from "./fields.js";
import { changeView, view } from "./view.js";

const LEAST_WIDTH = 160;
const CAPTION_HEIGHT = 26;
const frame = byId("gallery");
const grid = byId("tiles");
const tiles = new Map();
let positions = [];
let colourOf;
let sortField;

/** Write a suggestion briefly. For a list of findings, name only those that it adds or takes away. */
function change(position, suggestion) {
  if (labellingOf(position).task !== "multilabel" || !labelOf(position)) return readable(suggestion);
  const [before, after] = [findingsOf(labelOf(position)), findingsOf(suggestion)];
  const added = after.filter((name) => !before.includes(name));
  const removed = before.filter((name) => !after.includes(name));
  return [...added, ...removed.map((name) => `no ${name}`)].join(", ");
}

function badge(position) {
  if (decisionOf(position)) return element("span", { className: "badge done" }, statusOf(position));
  const suggestion = suggestionOf(position);
  return suggestion && element("span", { className: "badge" }, `perhaps ${change(position, suggestion)}`);
}

function describe(tile, position) {
  const caption = element(
    "span",
    { className: "caption" },
    swatch(colourOf(position)),
    element("span", { className: "text" }, readable(labelOf(position)) || "no label"),
    sortField && element("span", { className: "value" }, valueText(sortField.value(position))),
  );
  tile.classList.toggle("excluded", statusOf(position) === "excluded");
  while (tile.children.length > 1) tile.lastChild.remove();
  tile.append(caption, badge(position));
}

function newTile(position) {
  const onclick = () => changeView({ film: data.images.handles[position] });
  const picture = element("img", { src: previewAddress(position), alt: "" });
  const tile = element("button", { className: "tile", title: data.images.names[position], onclick }, picture);
  describe(tile, position);
  tiles.set(position, tile);
  return tile;
}

function layOut() {
  const columns = Math.max(1, Math.floor(grid.clientWidth / LEAST_WIDTH));
  const width = grid.clientWidth / columns;
  const height = width + CAPTION_HEIGHT;
  grid.style.height = `${Math.ceil(positions.length / columns) * height}px`;
  const first = Math.floor(frame.scrollTop / height) * columns;
  const inSight = positions.slice(first, first + (Math.ceil(frame.clientHeight / height) + 1) * columns);
  for (const [position, tile] of tiles) {
    if (inSight.includes(position)) continue;
    tile.firstChild.removeAttribute("src"); // This cancels a request that is still waiting.
    tile.remove();
    tiles.delete(position);
  }
  inSight.forEach((position, offset) => {
    const at = first + offset;
    const box = { left: (at % columns) * width, top: Math.floor(at / columns) * height, width, height };
    const tile = tiles.get(position) ?? newTile(position);
    if (grid.children[offset] !== tile) grid.insertBefore(tile, grid.children[offset] ?? null); // for the Tab key
    for (const [name, pixels] of Object.entries(box)) tile.style[name] = `${pixels}px`;
  });
}

export function drawGallery(selected, colouring) {
  positions = selected;
  colourOf = colouring;
  sortField = view.sort === "label" ? null : fieldNamed(view.sort);
  layOut();
  for (const [position, tile] of tiles) describe(tile, position);
  const isWaiting = !data.opinions && !data.failures.size;
  byId("empty").hidden = positions.length > 0;
  byId("empty").textContent = isWaiting ? "The images are still being analysed." : "No images are left in this view.";
}

export const scrollToTop = () => frame.scrollTo(0, 0);

frame.onscroll = onNextFrame(layOut);
new ResizeObserver(onNextFrame(layOut)).observe(frame);
