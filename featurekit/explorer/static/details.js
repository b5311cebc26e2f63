// The viewer's side panel: the film's label, the model's opinion, and related films.

import { allPositions, data, decisionOf, isBlinded, labellingOf, labelOf, predictionOf, previewAddress, statusOf } from "./data.js";
import { byId, element, readable, valueText } from "./dom.js";
import { fields } from "./fields.js";
import { changeView } from "./view.js";

const MOST_BARS = 5;
const MOST_RELATED = 12;
const SHOWN_ELSEWHERE = ["label", "prediction", "probability", "review"];

const heading = (text) => element("h3", {}, text);

function strip(title, positions) {
  const buttons = positions.slice(0, MOST_RELATED).map((position) => {
    const onclick = () => changeView({ film: data.images.handles[position] });
    const picture = element("img", { src: previewAddress(position), alt: "" });
    const label = readable(labelOf(position)) || "no label";
    return element("button", { title: data.images.names[position], onclick }, picture, label);
  });
  return buttons.length ? [heading(title), element("div", { className: "strip" }, ...buttons)] : [];
}

function bar([name, probability]) {
  const parts = [element("span", {}, name), element("progress", { value: probability })];
  return element("div", { className: "bar" }, ...parts, element("span", {}, `${Math.round(100 * probability)}%`));
}

function opinion(position, probabilities) {
  if (isBlinded(position)) {
    const why = "This is a test image, so the model's prediction is hidden to keep the test fair.";
    return [heading("The model"), element("p", { className: "hint" }, why)];
  }
  if (!predictionOf(position)) return [];
  const likeliest = Object.entries(probabilities).filter(([, probability]) => probability !== null);
  likeliest.sort((first, second) => second[1] - first[1]).splice(MOST_BARS);
  const prediction = labellingOf(position).task === "multilabel" ? [] : [`It predicts ${predictionOf(position)}.`];
  return [heading("A model trained without this patient"), element("p", {}, ...prediction), ...likeliest.map(bar)];
}

function decisionText(position) {
  const texts = {
    "not reviewed": "Not reviewed",
    confirmed: "Confirmed",
    relabelled: `Changed from ${data.images.labels[position]}`,
    labelled: "Labelled by a reviewer",
    excluded: "Excluded from training and testing",
  };
  return texts[statusOf(position)];
}

function problemText(position) {
  const outlier = data.map?.isOutlier[position] && "unlike the other images";
  const conflict = decisionOf(position)?.conflict;
  const text = [conflict || data.table?.problems[position], outlier].filter(Boolean).join("; ");
  return text && `${text[0].toUpperCase()}${text.slice(1)}.`;
}

function facts(position) {
  const known = fields().filter(({ key, value }) => !SHOWN_ELSEWHERE.includes(key) && value(position) !== null);
  return known.flatMap(({ title, value }) => [element("dt", {}, title), element("dd", {}, valueText(value(position)))]);
}

/** Describe a film. The `similar` films and the `probabilities` come from the server, a moment after the rest. */
export function drawDetails(position, { similar = [], probabilities = {} }) {
  const { names, groups } = data.images;
  const related = allPositions().filter((other) => other !== position && groups[other] === groups[position]);
  byId("name").textContent = names[position];
  byId("label").textContent = readable(labelOf(position)) || "No label";
  byId("decision").textContent = decisionText(position);
  byId("problems").textContent = problemText(position);
  byId("problems").hidden = !byId("problems").textContent;
  byId("opinion").replaceChildren(...opinion(position, probabilities));
  byId("same-patient").replaceChildren(...strip("The same patient", related));
  byId("similar").replaceChildren(...strip("Similar cases", similar));
  byId("facts").replaceChildren(...facts(position));
}
