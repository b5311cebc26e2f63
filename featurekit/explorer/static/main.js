// Starts the page, and draws it again whenever the view or the data change.

import { drawLegend } from "./colours.js";
import { data, loadAnalyses, loadImages, onData, refreshDecisions, reloadOpinions } from "./data.js";
import { byId, countText } from "./dom.js";
import { drawGallery, scrollToTop } from "./gallery.js";
import { drawMap } from "./map.js";
import { selectedPositions } from "./selection.js";
import { drawThreshold } from "./threshold.js";
import { drawToolbar } from "./toolbar.js";
import { changeView, onViewChange, view } from "./view.js";
import { drawViewer, refreshViewer } from "./viewer.js";
import { drawWorklists } from "./worklists.js";

const POLLING_INTERVAL = 2000;
const KEEP_THE_SCROLL = ["film", "colour"];
let selected = [];
let revealed = view.reveal;
let connectionFailure = "";

function drawNotice() {
  const away = (data.images?.datasets ?? []).filter(({ isInReach }) => !isInReach).map(({ name }) => `“${name}”`);
  const notices = [
    connectionFailure,
    away.length && `The image files of ${away.join(" and ")} cannot be reached, so these are stored thumbnails.`,
    data.failures.has("run") && `The saved run cannot be shown: ${data.failures.get("run")}.`,
  ];
  byId("notice").textContent = notices.filter(Boolean).join(" ");
  byId("notice").hidden = !byId("notice").textContent;
}

function drawHeader() {
  const { seen, count } = data.decisions;
  byId("store").textContent = data.images.store;
  byId("reveal-label").hidden = !data.images.isHeldOut.includes(1);
  byId("reveal").checked = Boolean(view.reveal);
  byId("export").hidden = !seen;
  byId("export").textContent = `Export ${countText(count)} ${count === 1 ? "decision" : "decisions"}`;
  drawWorklists();
  drawNotice();
}

function drawOverview() {
  selected = selectedPositions();
  const colourOf = drawLegend();
  drawHeader();
  drawToolbar(selected.length);
  drawGallery(selected, colourOf);
  drawMap(selected, colourOf);
  drawThreshold();
}

/** Draw what is in sight. The overview is behind an open viewer, and waits until that closes. */
function draw() {
  if (!view.film || !byId("viewer").open || !selected.length) drawOverview();
  drawViewer(selected);
}

/** Keep up with the decisions that are made in other tabs. */
async function poll() {
  try {
    await refreshDecisions();
    connectionFailure = "";
  } catch (error) {
    connectionFailure = error.message;
  }
  drawNotice();
  setTimeout(poll, POLLING_INTERVAL);
}

async function start() {
  await loadImages();
  onData((name) => {
    draw();
    if (name !== "decisions") refreshViewer();
  });
  onViewChange((names) => {
    if (revealed !== view.reveal) reloadOpinions();
    revealed = view.reveal;
    if (!names.every((name) => KEEP_THE_SCROLL.includes(name))) scrollToTop();
    draw();
  });
  byId("reveal").onchange = ({ target }) => changeView({ reveal: target.checked ? "1" : "" });
  draw();
  setTimeout(poll, POLLING_INTERVAL);
  // The analyses would compete with the first pictures for the processor.
  await Promise.allSettled([...document.querySelectorAll(".tile img")].map((picture) => picture.decode()));
  loadAnalyses();
}

start().catch((error) => {
  connectionFailure = error.message;
  drawNotice();
});
