// The viewer's canvas: one film with its zoom, window and level, and the layers over it.

import { byId, clamp, freshContext, onNextFrame, tracePolygon } from "./dom.js";

const WHITE = 65535;
const LINE_COLOUR = "#50dcff";
const canvas = byId("film");
const windowSlider = byId("window");
const levelSlider = byId("level");
const invertButton = byId("invert");
const picture = document.createElement("canvas");
const camera = { zoom: 1, x: 0, y: 0 };
let film = null;
let layers = {};
let isWindowed = false;

/** Map the film's 16-bit levels to grey, through the window. */
function applyWindow() {
  const width = windowSlider.valueAsNumber;
  const low = levelSlider.valueAsNumber - width / 2;
  const isInverted = invertButton.ariaPressed === "true";
  const table = new Uint32Array(WHITE + 1).map((_, level) => {
    const grey = Math.round(255 * clamp((level / WHITE - low) / width, 0, 1));
    return 0xff000000 | ((isInverted ? 255 - grey : grey) * 0x010101);
  });
  picture.width = film.width;
  picture.height = film.levels.length / film.width;
  const pixels = new ImageData(picture.width, picture.height);
  const words = new Uint32Array(pixels.data.buffer);
  for (let at = 0; at < words.length; at++) words[at] = table[film.levels[at]];
  picture.getContext("2d").putImageData(pixels, 0, 0);
  isWindowed = true;
}

function drawLayers(context, width, height) {
  const { heat, outline = [] } = layers;
  context.strokeStyle = context.fillStyle = LINE_COLOUR;
  context.lineWidth = 1.5;
  context.font = "13px system-ui";
  if (heat) context.drawImage(heat.picture, 0, 0, width, height);
  for (const { left, top, right, bottom, probability } of heat?.boxes ?? []) {
    context.strokeRect(left * width, top * height, (right - left) * width, (bottom - top) * height);
    context.fillText(probability.toFixed(2), left * width, top * height - 5);
  }
  for (const lung of outline) {
    tracePolygon(context, lung.map(([x, y]) => [x * width, y * height]));
    context.stroke();
  }
}

const redraw = onNextFrame(() => {
  const context = freshContext(canvas);
  canvas.dataset.film = film?.handle ?? "";
  if (!film) return;
  if (!isWindowed) applyWindow();
  const scale = camera.zoom * Math.min(canvas.clientWidth / picture.width, canvas.clientHeight / picture.height);
  const [width, height] = [picture.width * scale, picture.height * scale];
  context.translate((canvas.clientWidth - width) / 2 + camera.x, (canvas.clientHeight - height) / 2 + camera.y);
  context.imageSmoothingQuality = "high";
  context.drawImage(picture, 0, 0, width, height);
  drawLayers(context, width, height);
});

function rewindow() {
  isWindowed = false;
  redraw();
}

function reset() {
  Object.assign(camera, { zoom: 1, x: 0, y: 0 });
  for (const slider of [windowSlider, levelSlider]) slider.value = slider.defaultValue;
  invertButton.ariaPressed = false;
  rewindow();
}

/** Show a film's `levels`, which have its `width`, or nothing if it is null. */
export function showFilm(shown) {
  film = shown;
  reset();
}

/** Draw a `heat` map and an `outline` over the film, if they are given. */
export function showLayers(shown) {
  layers = shown;
  redraw();
}

canvas.onpointerdown = (event) => canvas.setPointerCapture(event.pointerId);
canvas.oncontextmenu = (event) => event.preventDefault();

canvas.onpointermove = ({ buttons, shiftKey, movementX, movementY }) => {
  if (buttons === 1 && !shiftKey) {
    windowSlider.valueAsNumber += movementX / 300;
    levelSlider.valueAsNumber += movementY / 600;
    rewindow();
  } else if (buttons) {
    camera.x += movementX;
    camera.y += movementY;
    redraw();
  }
};

canvas.onwheel = (event) => {
  event.preventDefault();
  const factor = clamp(camera.zoom * Math.exp(-event.deltaY / 500), 1, 20) / camera.zoom;
  const [x, y] = [event.offsetX - canvas.clientWidth / 2, event.offsetY - canvas.clientHeight / 2];
  camera.zoom *= factor;
  camera.x = x - (x - camera.x) * factor;
  camera.y = y - (y - camera.y) * factor;
  if (camera.zoom < 1.001) camera.x = camera.y = 0;
  redraw();
};

windowSlider.oninput = levelSlider.oninput = rewindow;
byId("reset").onclick = reset;
invertButton.onclick = () => {
  invertButton.ariaPressed = invertButton.ariaPressed !== "true";
  rewindow();
};
new ResizeObserver(redraw).observe(canvas);
