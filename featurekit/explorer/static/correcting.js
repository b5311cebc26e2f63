// Confirming, relabelling, excluding and undoing. The viewer moves on only when the server has saved the decision.

import { data, decisionOf, labellingOf, labelOf, receiveDecisions, refreshDecisions, statusOf, suggestionOf } from "./data.js";
import { byId, element, findingsOf, readable } from "./dom.js";
import { post } from "./server.js";
import { changeView } from "./view.js";

const typed = byId("typed");
/** This tab's decisions, with the latest last. */
const made = [];
let position = null;
let isSaving = false;

function report(text, isError, ...more) {
  byId("saved").className = isError ? "error" : "";
  byId("saved").replaceChildren(text, " ", ...more);
}

/** Send one request at a time. A key that is pressed meanwhile was meant for a film that is not yet in sight. */
async function saving(send, offer = () => []) {
  if (isSaving) return;
  isSaving = true;
  try {
    await send();
  } catch (error) {
    report(`Not saved: ${error.message}`, true, ...offer(error));
    if (error.status) await refreshDecisions();
  } finally {
    isSaving = false;
  }
}

function decide({ label = null, exclude = false, isNew = false }) {
  const own = position;
  const send = async () => {
    const body = { image: data.images.handles[own], label, exclude, isNew, seen: data.decisions.seen };
    const { number, decisions } = await post("decisions", body);
    made.push({ number, position: own });
    receiveDecisions(decisions);
    const result = statusOf(own) === "excluded" ? "excluded" : `${statusOf(own)} as ${readable(labelOf(own))}`;
    const ending = byId("next").disabled ? "That was the last image." : "";
    report(`Saved: ${data.images.names[own].split("/").at(-1)} is ${result}.`, false, ending);
    byId("film-frame").focus();
    if (position === own) byId("next").click();
  };
  const offerNewLabel = ({ status }) => {
    const onclick = () => position === own && decide({ label, isNew: true });
    const couldBeNew = status === 400 && label && !isNew && labellingOf(own).task !== "regression";
    return couldBeNew ? [element("button", { className: "link", onclick }, "Add it as a new label")] : [];
  };
  return saving(send, offerNewLabel);
}

/** Take back this tab's last decision or, if it has made none, the one about the film in sight. */
function undo() {
  return saving(async () => {
    const last = made.pop() ?? { number: decisionOf(position).number, position };
    receiveDecisions((await post("undo", { number: last.number })).decisions);
    changeView({ film: data.images.handles[last.position] });
    report("Undone.", false);
  });
}

function toggleFinding(name) {
  const findings = findingsOf(typed.value);
  const others = findings.filter((each) => each.replace(/\?$/, "") !== name);
  typed.value = (findings.includes(name) ? others : [...others, name]).join("|") || "No Finding";
  drawChoices();
}

function drawChoices() {
  const { task, choices } = labellingOf(position);
  const buttons = choices.map((name, at) => {
    const isFinding = task === "multilabel";
    const properties = {
      ariaPressed: isFinding ? findingsOf(typed.value).includes(name) : name === labelOf(position),
      onclick: () => (isFinding ? toggleFinding(name) : decide({ label: name })),
    };
    const button = element("button", properties, at < 9 && element("kbd", {}, String(at + 1)), ` ${name}`);
    if (at < 9) button.dataset.key = at + 1;
    return button;
  });
  byId("choices").replaceChildren(...buttons);
}

/** Offer the decisions about a film. What was typed is kept for as long as it is the same film with the same label. */
export function drawCorrecting(shown) {
  const { task } = labellingOf(shown);
  const subject = `${shown} ${labelOf(shown)}`;
  if (typed.dataset.subject !== subject) typed.value = task === "multilabel" ? labelOf(shown) : "";
  typed.dataset.subject = subject;
  typed.placeholder = `Press L to type ${task === "regression" ? "a number" : "a label"}`;
  position = shown;
  byId("confirm").disabled = !labelOf(shown);
  byId("undo").disabled = !made.length && !decisionOf(shown);
  byId("accept").hidden = !suggestionOf(shown);
  byId("accept").replaceChildren(element("kbd", {}, "A"), ` Accept the suggestion: ${readable(suggestionOf(shown))}`);
  drawChoices();
}

byId("confirm").onclick = () => decide({});
byId("exclude").onclick = () => decide({ exclude: true });
byId("accept").onclick = () => decide({ label: suggestionOf(position) });
byId("undo").onclick = undo;
byId("label-form").onsubmit = (event) => {
  event.preventDefault();
  if (typed.value.trim()) decide({ label: typed.value });
};
