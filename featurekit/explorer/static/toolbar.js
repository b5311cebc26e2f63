// The controls above the gallery: searching, filtering and sorting, and a chip for each condition in force.

import { data } from "./data.js";
import { byId, countText, element, setOptions, valueText } from "./dom.js";
import { categoryCounts, fieldNamed, fields, rangeOf } from "./fields.js";
import { OUTCOMES } from "./outcomes.js";
import { limitsOf } from "./selection.js";
import { changeView, setFilter, view } from "./view.js";
import { chosenWorklist } from "./worklists.js";

const fieldList = byId("filter-field");
const valueList = byId("filter-value");
const rangeForm = byId("filter-range");

/** Offer the values of the field that is about to be filtered, if one is chosen. */
function offerValues() {
  const field = fieldNamed(fieldList.value);
  valueList.hidden = !field || field.isNumber;
  rangeForm.hidden = !field?.isNumber;
  if (field?.isNumber) {
    const [low, high] = rangeOf(field);
    rangeForm.reset();
    rangeForm.low.placeholder = `from ${valueText(low)}`;
    rangeForm.high.placeholder = `to ${valueText(high)}`;
  } else if (field) {
    const pairs = categoryCounts(field).map(([category, count]) => [category, `${category} (${countText(count)})`]);
    setOptions(valueList, [["", "Choose…"], ...pairs], "");
  }
}

function applyFilter(value) {
  const key = fieldList.value;
  fieldList.value = "";
  offerValues();
  setFilter(key, value);
}

function conditionText(key, wanted) {
  const field = fieldNamed(key);
  if (!field?.isNumber) return `${field?.title ?? key}: ${wanted}`;
  const [low, high] = limitsOf(wanted);
  return [`${field.title}:`, isFinite(low) && `from ${low}`, isFinite(high) && `to ${high}`].filter(Boolean).join(" ");
}

function drawChips() {
  const chip = (text, onclick) => element("button", { title: "Remove this condition", onclick }, `${text} ×`);
  const chips = [...view.filters].map(([key, wanted]) => chip(conditionText(key, wanted), () => setFilter(key)));
  if (view.lasso) chips.push(chip("Selected on the map", () => changeView({ lasso: "" })));
  if (OUTCOMES.has(view.outcome)) chips.push(chip(OUTCOMES.get(view.outcome), () => changeView({ outcome: "" })));
  const { help } = chosenWorklist();
  byId("chips").replaceChildren(...chips, ...(help ? [element("span", { className: "hint" }, help)] : []));
}

export function drawToolbar(selectedCount) {
  const total = data.images.handles.length;
  const pairs = fields().map(({ key, title }) => [key, title]);
  const usualOrder = chosenWorklist().priority ? "Priority" : "File name";
  byId("count").textContent = `${selectedCount < total ? `${countText(selectedCount)} of ` : ""}${countText(total)} images`;
  byId("search").value = view.search;
  byId("direction").textContent = view.order ? "↑" : "↓";
  setOptions(fieldList, [["", "Filter by…"], ...pairs], fieldList.value);
  setOptions(byId("sort"), [["", usualOrder], ...pairs], fieldNamed(view.sort)?.key ?? "");
  drawChips();
}

fieldList.onchange = offerValues;
valueList.onchange = () => applyFilter(valueList.value);
rangeForm.onsubmit = (event) => {
  event.preventDefault();
  applyFilter(`${rangeForm.low.value}..${rangeForm.high.value}`);
};
byId("search").oninput = ({ target }) => changeView({ search: target.value });
byId("sort").onchange = ({ target }) => changeView({ sort: target.value, order: "" });
byId("direction").onclick = () => changeView({ order: view.order ? "" : "reversed" });
