// The saved run's true and false positives and negatives, for the class, cohort and threshold in view.

import { data } from "./data.js";
import { view } from "./view.js";

export const OUTCOMES = new Map([
  ["tp", "true positives"],
  ["fp", "false positives"],
  ["fn", "false negatives"],
  ["tn", "true negatives"],
]);
const probabilityMaps = new WeakMap();

export const chosenOutput = () => Math.max(0, data.run.outputs.indexOf(view.output));
export const chosenCohort = () => data.run.cohorts.find(({ name }) => name === view.cohort) ?? data.run.cohorts[0];
export const chosenThreshold = () => (view.threshold ? Number(view.threshold) : data.run.thresholds[chosenOutput()]);

/** Return the positions of each outcome's images. An image whose finding is unknown has no outcome. */
export function positionsByOutcome() {
  const found = { tp: [], fp: [], fn: [], tn: [] };
  const { positions = [], probabilities, truth } = chosenCohort();
  const output = chosenOutput();
  const threshold = chosenThreshold();
  positions.forEach((position, at) => {
    if (truth[output][at] === null) return;
    const isFlagged = probabilities[output][at] >= threshold;
    const isRight = isFlagged === Boolean(truth[output][at]);
    found[(isRight ? "t" : "f") + (isFlagged ? "p" : "n")].push(position);
  });
  return found;
}

/** Return an image's probability of the chosen class or finding, if the run scored it. */
export function probabilityOf(position) {
  if (!probabilityMaps.has(data.run)) {
    const byPosition = new Map();
    for (const { positions = [], probabilities } of data.run.cohorts) {
      positions.forEach((own, at) => byPosition.set(own, probabilities.map((column) => column[at])));
    }
    probabilityMaps.set(data.run, byPosition);
  }
  return probabilityMaps.get(data.run).get(position)?.[chosenOutput()];
}
