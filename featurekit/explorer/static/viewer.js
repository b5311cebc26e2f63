// The viewer for one film: what it loads, how it moves through the gallery's images, and its keys.

import { drawCorrecting } from "./correcting.js";
import { data, datasetOf, imagePath, isBlinded } from "./data.js";
import { drawDetails } from "./details.js";
import { byId, countText, element } from "./dom.js";
import { showFilm, showLayers } from "./film.js";
import { get, request } from "./server.js";
import { changeView, view } from "./view.js";

const dialog = byId("viewer");
const layerButtons = { outline: byId("toggle-outline"), heat: byId("toggle-heat") };
/** The gallery's images. They stay as they were when the viewer opened, so that a decision does not shift them. */
let sequence = [];
let place = 0;
let current = null;
let ahead = null;

async function loadFilm(position) {
  const response = await request(imagePath(position, "levels"));
  return {
    handle: data.images.handles[position],
    levels: new Uint16Array(await response.arrayBuffer()),
    width: Number(response.headers.get("X-Width")),
    isThumbnail: response.headers.get("X-Thumbnail") === "1",
  };
}

async function loadHeat(path, signal) {
  const heat = await get(path, signal);
  if (!heat) return null;
  const picture = element("img", { src: heat.picture });
  await picture.decode();
  return { ...heat, picture };
}

const isWanted = (name) => layerButtons[name].ariaPressed === "true";

function noteText({ position, film, heat, failure }) {
  if (failure) return failure;
  if (film?.isThumbnail) return "The file cannot be reached or has changed, so this is its stored thumbnail.";
  if (!isWanted("heat")) return "";
  if (isBlinded(position)) return "The heat map is hidden on a test image.";
  if (heat === null) return "For a heat map, run `featurekit explore --model FILE`, or extract `lesions`.";
  return heat ? `${heat.title}. Brighter areas are stronger.` : "Computing the heat map…";
}

function redraw() {
  const { position, outline, heat, details = {} } = current;
  showLayers({ outline: isWanted("outline") ? outline : [], heat: isWanted("heat") && heat });
  byId("film-note").textContent = noteText(current);
  drawDetails(position, details);
  drawCorrecting(position);
}

/** Wait for a part of the film in sight, and show it, unless the user has moved on. */
async function receive(name, promise) {
  const own = current;
  try {
    own[name] = await promise;
  } catch (error) {
    own.failure = error.message;
  }
  if (own !== current) return;
  if (name === "film") showFilm(own.film ?? null);
  redraw();
}

const pathOf = (part) => `${imagePath(current.position, part)}?reveal=${view.reveal}`;

function loadLayers() {
  const loaders = { outline: get, heat: loadHeat };
  for (const [name, load] of Object.entries(loaders)) {
    if (isWanted(name) && !(name in current)) receive(name, load(pathOf(name), current.loading.signal));
  }
}

async function open(position) {
  current?.loading.abort();
  const own = (current = { position, loading: new AbortController() });
  if (sequence.includes(position)) place = sequence.indexOf(position);
  const isInSequence = sequence[place] === position;
  byId("place").textContent = isInSequence ? `${countText(place + 1)} of ${countText(sequence.length)}` : "Related image";
  byId("previous").disabled = isInSequence ? place === 0 : !sequence.length;
  byId("next").disabled = place + 1 >= sequence.length;
  layerButtons.outline.hidden = datasetOf(position).isGeneral;
  showFilm(null);
  redraw();
  await receive("film", ahead?.position === position ? ahead.film : loadFilm(position));
  if (own !== current) return;
  receive("details", get(pathOf("details")));
  loadLayers();
  const following = sequence[place + 1];
  ahead = following === undefined ? null : { position: following, film: loadFilm(following) };
  ahead?.film.catch(() => {}); // The failure is shown if that film is opened.
}

/** Open, change or close the viewer, as the view says. `selected` holds the gallery's images. */
export function drawViewer(selected) {
  const position = data.images.handles.indexOf(view.film);
  if (position < 0) {
    current = null;
    dialog.close();
    return;
  }
  if (!dialog.open || !sequence.length) {
    [sequence, place, current] = [selected, 0, null];
    dialog.showModal();
  }
  if (position === current?.position) redraw();
  else open(position);
}

/** Ask again for the probabilities and the similar films, since more of the analysis has arrived. */
export function refreshViewer() {
  if (current) receive("details", get(pathOf("details")));
}

const goTo = (at) => changeView({ film: data.images.handles[sequence[at]] });

byId("previous").onclick = () => goTo(sequence[place] === current.position ? place - 1 : place);
byId("next").onclick = () => goTo(place + 1);
byId("close").onclick = dialog.oncancel = () => changeView({ film: "" });
for (const button of Object.values(layerButtons)) {
  button.onclick = () => {
    button.ariaPressed = button.ariaPressed !== "true";
    loadLayers();
    redraw();
  };
}

addEventListener("keydown", (event) => {
  if (!dialog.open || event.ctrlKey || event.metaKey || event.altKey) return;
  const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  if (event.target === byId("typed")) {
    if (key !== "Escape") return;
    byId("film-frame").focus();
  } else if (key === "l") {
    byId("typed").select();
  } else if (key === "Enter" && event.target.tagName !== "BUTTON") {
    byId("save").click();
  } else {
    const button = [...dialog.querySelectorAll("[data-key]")].find((each) => each.dataset.key === key && !each.hidden);
    if (!button) return;
    // A key that is held down pages through the films, but never decides about them.
    if (!event.repeat || key.startsWith("Arrow")) button.click();
  }
  event.preventDefault();
});
