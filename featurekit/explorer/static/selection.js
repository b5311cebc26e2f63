// Which images the view selects, and in what order.

import { allPositions, data } from "./data.js";
import { categoriesOf, fieldNamed } from "./fields.js";
import { OUTCOMES, positionsByOutcome } from "./outcomes.js";
import { view } from "./view.js";
import { chosenWorklist } from "./worklists.js";

export const lassoPoints = () => (view.lasso ? view.lasso.split("_").map((point) => point.split("*").map(Number)) : []);
export const lassoText = (points) => points.map((point) => point.map((each) => each.toFixed(3)).join("*")).join("_");

/** Return the limits of a range such as `18..65`. Either may be left out. */
export function limitsOf(range) {
  const [low, high] = range.split("..");
  return [low ? Number(low) : -Infinity, high ? Number(high) : Infinity];
}

function fieldTest(key, wanted) {
  const field = fieldNamed(key);
  if (!field) return () => false;
  if (!field.isNumber) return (at) => categoriesOf(field, at).includes(wanted);
  const [low, high] = limitsOf(wanted);
  return (at) => field.value(at) !== null && field.value(at) >= low && field.value(at) <= high;
}

/** Test by the even-odd rule: a ray from a point inside the lasso crosses its edge an odd number of times. */
function lassoTest(points) {
  return (at) => {
    const x = data.map?.x[at] ?? NaN;
    const y = data.map?.y[at] ?? NaN;
    let isInside = false;
    let previous = points.at(-1);
    for (const point of points) {
      const along = (y - point[1]) / (previous[1] - point[1]);
      const isSpanned = point[1] > y !== previous[1] > y;
      if (isSpanned && x < point[0] + along * (previous[0] - point[0])) isInside = !isInside;
      previous = point;
    }
    return isInside;
  };
}

function tests() {
  const all = [chosenWorklist().has, ...[...view.filters].map(([key, wanted]) => fieldTest(key, wanted))];
  if (view.search) {
    const sought = view.search.toLowerCase();
    all.push((at) => data.images.names[at].toLowerCase().includes(sought));
  }
  if (OUTCOMES.has(view.outcome)) {
    const members = new Set(data.run?.outputs.length ? positionsByOutcome()[view.outcome] : []);
    all.push((at) => members.has(at));
  }
  if (view.lasso) all.push(lassoTest(lassoPoints()));
  return all;
}

/** Sort by a value, with the images that have none last. */
function sorted(positions, value, sign) {
  const pairs = positions.map((position) => [value(position), position]);
  const known = pairs.filter(([own]) => own !== null);
  known.sort(([first], [second]) => sign * ((first > second) - (first < second)));
  return [...known, ...pairs.filter(([own]) => own === null)].map(([, position]) => position);
}

/** Return the positions of the images in the gallery. */
export function selectedPositions() {
  const positions = tests().reduce((kept, test) => kept.filter((at) => test(at)), allPositions());
  const sign = view.order === "reversed" ? -1 : 1;
  const field = fieldNamed(view.sort);
  const { priority } = chosenWorklist();
  if (field) return sorted(positions, field.value, field.isNumber ? -sign : sign);
  return priority ? sorted(positions, priority, -sign) : sorted(positions, (position) => position, sign);
}
