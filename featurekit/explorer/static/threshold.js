// The threshold slider, with the counts of true and false positives and negatives.

import { data } from "./data.js";
import { byId, countText, element, setOptions } from "./dom.js";
import { chosenCohort, chosenOutput, chosenThreshold, OUTCOMES, positionsByOutcome } from "./outcomes.js";
import { changeView, view } from "./view.js";

const percent = (right, wrong) => (right + wrong ? `${Math.round((100 * right) / (right + wrong))}%` : "n/a");

function outcomeButton(key, count) {
  const isChosen = view.outcome === key;
  const onclick = () => changeView({ outcome: isChosen ? "" : key, list: "", sort: "probability", order: "" });
  const properties = { id: key, className: key.startsWith("f") ? "error" : "", ariaPressed: isChosen, onclick };
  return element("button", properties, element("b", {}, countText(count)), OUTCOMES.get(key));
}

export function drawThreshold() {
  const { outputs = [], cohorts = [] } = data.run ?? {};
  byId("threshold-panel").hidden = !outputs.length || !cohorts.length;
  if (byId("threshold-panel").hidden) return;
  const cohort = chosenCohort();
  setOptions(byId("output"), outputs.map((name) => [name, name]), outputs[chosenOutput()]);
  setOptions(byId("cohort"), cohorts.map(({ name }) => [name, name]), cohort.name);
  byId("threshold-controls").hidden = !cohort.positions;
  if (!cohort.positions) {
    byId("rates").textContent = "To see these results, tick “Show predictions on test images”.";
    return;
  }
  const found = positionsByOutcome();
  const [tp, fp, fn, tn] = [found.tp, found.fp, found.fn, found.tn].map(({ length }) => length);
  byId("threshold").value = chosenThreshold();
  byId("threshold-value").value = chosenThreshold().toFixed(3);
  byId("threshold-reset").disabled = !view.threshold;
  byId("outcomes").replaceChildren(...[...OUTCOMES.keys()].map((key) => outcomeButton(key, found[key].length)));
  byId("rates").textContent =
    `Sensitivity ${percent(tp, fn)}, specificity ${percent(tn, fp)}, using the labels of the saved run.`;
}

byId("output").onchange = ({ target }) => changeView({ output: target.value, threshold: "" });
byId("cohort").onchange = ({ target }) => changeView({ cohort: target.value });
byId("threshold").oninput = ({ target }) => changeView({ threshold: target.value });
byId("threshold-reset").onclick = () => changeView({ threshold: "" });
