// The properties by which images are coloured, filtered and sorted. A field's `value` is null where it has none.

import { allPositions, data, datasetOf, labelOf, predictionOf, statusOf } from "./data.js";
import { probabilityOf } from "./outcomes.js";

export const NONE = "(none)";

const text = (key, title, value) => ({ key, title, isNumber: false, value: (at) => value(at) || null });
const number = (key, title, value) => ({ key, title, isNumber: true, value: (at) => value(at) ?? null });

function labelField(key, title, value) {
  const tasks = data.decisions.labelling.map(({ task }) => task);
  if (tasks.every((task) => task === "regression")) {
    return number(key, title, (at) => (value(at) ? Number(value(at)) : null));
  }
  return { ...text(key, title, value), isList: tasks.includes("multilabel") };
}

function columnField({ name, isNumber, values }) {
  if (isNumber) return number(`column.${name}`, name, (at) => values[at]);
  return text(`column.${name}`, name, (at) => String(values[at] ?? ""));
}

/** Return the fields whose data have arrived. */
export function fields() {
  const { images, table, map, opinions, run } = data;
  const hasOpinions = opinions?.predicted.some(Boolean);
  return [
    labelField("label", "Label", labelOf),
    (hasOpinions || run) && labelField("prediction", "Prediction", predictionOf),
    run?.outputs.length && number("probability", "Probability", probabilityOf),
    hasOpinions && number("suspicion", "Suspicion", (at) => opinions.suspicion[at]),
    opinions?.uncertainty.some(Boolean) && number("uncertainty", "Uncertainty", (at) => opinions.uncertainty[at]),
    map && number("outlier", "Outlier score", (at) => map.outlierScores[at]),
    images.datasets.length > 1 && text("dataset", "Cohort", (at) => datasetOf(at).name),
    images.splits.some(Boolean) && text("split", "Split", (at) => images.splits[at]),
    text("review", "Review", statusOf),
    ...(table?.columns.map(columnField) ?? []),
  ].filter(Boolean);
}

export const fieldNamed = (key) => fields().find((field) => field.key === key);

/** Return the categories that an image belongs to. A list of findings belongs to each of them. */
export function categoriesOf(field, position) {
  const value = field.value(position) ?? NONE;
  return field.isList ? value.split("|") : [value];
}

/** Return `[category, count]` pairs for a field of text, in alphabetical order. */
export function categoryCounts(field) {
  const counts = new Map();
  for (const position of allPositions()) {
    for (const category of categoriesOf(field, position)) counts.set(category, (counts.get(category) ?? 0) + 1);
  }
  return [...counts].sort(([first], [second]) => first.localeCompare(second));
}

/** Return the least and the greatest value of a field of numbers. */
export function rangeOf(field) {
  const values = allPositions().map(field.value).filter((value) => value !== null);
  if (!values.length) return [0, 0];
  return [values.reduce((a, b) => Math.min(a, b)), values.reduce((a, b) => Math.max(a, b))];
}
