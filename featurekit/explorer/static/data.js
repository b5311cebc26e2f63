// What the server has said about the images. An image is known by its position in these lists.

import { get } from "./server.js";
import { view } from "./view.js";

/** The parts after `decisions` arrive later, and are null until then. `failures` says why one never will. */
export const data = {
  images: null, decisions: null, table: null, map: null, opinions: null, run: null, failures: new Map(),
};
const listeners = [];
let datasetNumbers = [];

/** Call `listener` with the name of each part that arrives. */
export const onData = (listener) => listeners.push(listener);

function receive(name, value) {
  data[name] = value;
  for (const listener of listeners) listener(name);
}

export async function loadImages() {
  [data.images, data.decisions] = await Promise.all([get("images"), get("decisions")]);
  datasetNumbers = data.images.datasets.flatMap((dataset, number) => Array(dataset.images).fill(number));
}

async function loadPart(name, path) {
  const reveal = view.reveal;
  let value = null;
  try {
    value = await get(`${path}?reveal=${reveal}`);
    data.failures.delete(name);
  } catch (error) {
    data.failures.set(name, error.message);
  }
  const isOutdated = reveal !== view.reveal && (name === "opinions" || name === "run");
  if (!isOutdated) receive(name, value);
}

/** Load the rest, two parts at a time, so that the browser keeps connections free for the pictures. */
export async function loadAnalyses() {
  const quick = loadPart("table", "columns").then(() => loadPart("run", "run"));
  await Promise.all([quick, loadPart("map", "map").then(() => loadPart("opinions", "opinions"))]);
}

export async function reloadOpinions() {
  data.run = data.opinions = null;
  await Promise.all([loadPart("run", "run"), loadPart("opinions", "opinions")]);
}

/** Take the reviewers' decisions, unless newer ones have overtaken them. */
export function receiveDecisions(decisions) {
  if (decisions && decisions.seen > data.decisions.seen) receive("decisions", decisions);
}

export const refreshDecisions = async () => receiveDecisions(await get(`decisions?seen=${data.decisions.seen}`));

export const allPositions = () => data.images.handles.map((_, position) => position);
export const imagePath = (position, part) => `images/${data.images.handles[position]}/${part}`;
export const previewAddress = (position) => `api/${imagePath(position, "preview")}`;
export const datasetOf = (position) => data.images.datasets[datasetNumbers[position]];
export const labellingOf = (position) => data.decisions.labelling[datasetNumbers[position]];
export const decisionOf = (position) => data.decisions.images[position];
export const labelOf = (position) => decisionOf(position)?.label ?? data.images.labels[position];
export const isBlinded = (position) => Boolean(data.images.isHeldOut[position]) && !view.reveal;

/** Return the label that a review suggests for an image that nobody has decided about, or a blank. */
export const suggestionOf = (position) => (!decisionOf(position) && data.opinions?.suggested[position]) || "";

/** Return the saved run's prediction, or else that of the review's own model. */
export const predictionOf = (position) => data.run?.predicted[position] || data.opinions?.predicted[position] || "";

/** Return what reviewers did with an image, in a word or two. */
export function statusOf(position) {
  const decision = decisionOf(position);
  const original = data.images.labels[position];
  if (!decision) return "not reviewed";
  if (decision.isExcluded) return "excluded";
  if (decision.label === original) return "confirmed";
  return original ? "relabelled" : "labelled";
}
