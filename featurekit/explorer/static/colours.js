// The colours of the map's points and the gallery's dots, and their legend.

import { byId, countText, element, setOptions, swatch, valueText } from "./dom.js";
import { categoriesOf, categoryCounts, fieldNamed, fields, NONE, rangeOf } from "./fields.js";
import { changeView, setFilter, view } from "./view.js";

const CATEGORY_COLOURS = [
  "#56b4e9", "#f0a030", "#3fc79a", "#e882b8", "#efe362", "#9d8cff", "#f0704a", "#a6d96a", "#c9a58a", "#5f82e8",
];
const RAMP = ["#3b4cc0", "#3577c9", "#2a9dc4", "#2fb9a6", "#63cd7c", "#a9db54", "#e3dc45", "#ffc93c"];
const GREY = "#6b7484";

const chosenField = () => fieldNamed(view.colour) ?? fieldNamed("label");

function byNumber(field) {
  const [low, high] = rangeOf(field);
  const ramp = element("span", { className: "ramp" });
  ramp.style.background = `linear-gradient(to right, ${RAMP})`;
  const colourOf = (position) => {
    const value = field.value(position);
    return value === null ? GREY : RAMP[Math.round(((RAMP.length - 1) * (value - low)) / (high - low || 1))];
  };
  return { colourOf, legend: [element("span", {}, valueText(low)), ramp, element("span", {}, valueText(high))] };
}

/** Colour the commonest categories. An image with several findings takes the colour of its rarest. */
function byCategory(field) {
  const counts = categoryCounts(field);
  const commonest = counts.filter(([category]) => category !== NONE).sort((first, second) => second[1] - first[1]);
  commonest.splice(CATEGORY_COLOURS.length);
  const coloured = counts.filter((pair) => commonest.includes(pair));
  const colours = new Map(coloured.map(([category], at) => [category, CATEGORY_COLOURS[at]]));
  const rarestFirst = commonest.map(([category]) => category).reverse();
  const colourOf = (position) => {
    const own = categoriesOf(field, position);
    return colours.get(rarestFirst.find((category) => own.includes(category))) ?? GREY;
  };
  const legend = coloured.map(([category, count]) => {
    const onclick = () => setFilter(field.key, view.filters.get(field.key) === category ? undefined : category);
    const title = `Show only these ${countText(count)} images`;
    return element("button", { className: "link", title, onclick }, swatch(colours.get(category)), category);
  });
  const others = counts.filter((pair) => !commonest.includes(pair)).map(([category]) => category);
  if (others.length) legend.push(element("span", {}, swatch(GREY), others.length > 1 ? "others" : others[0]));
  return { colourOf, legend };
}

/** Draw the legend, and return the function that gives each image its colour. */
export function drawLegend() {
  const field = chosenField();
  const { colourOf, legend } = field.isNumber ? byNumber(field) : byCategory(field);
  setOptions(byId("colour"), fields().map(({ key, title }) => [key, title]), field.key);
  byId("legend").replaceChildren(...legend);
  return colourOf;
}

byId("colour").onchange = ({ target }) => changeView({ colour: target.value });
