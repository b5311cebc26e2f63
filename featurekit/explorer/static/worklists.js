// The worklists in the header. An image leaves its worklist once somebody has decided about it.

import { allPositions, data, decisionOf, labelOf, suggestionOf } from "./data.js";
import { byId, countText, element } from "./dom.js";
import { changeView, view } from "./view.js";

const isOpen = (at) => !decisionOf(at);

/** Each list `has` some images, and puts those with the highest `priority` first. */
const WORKLISTS = [
  { key: "", title: "All images", has: () => true },
  {
    key: "suspect",
    title: "Suspect labels",
    help: "A model that was trained without this patient confidently predicts another label.",
    has: (at) => labelOf(at) && suggestionOf(at),
    priority: (at) => data.opinions.suspicion[at],
  },
  {
    key: "outliers",
    title: "Outliers",
    help: "These images look different from those of all the other patients.",
    has: (at) => isOpen(at) && data.map?.isOutlier[at],
    priority: (at) => data.map.outlierScores[at],
  },
  {
    key: "problems",
    title: "Other problems",
    help: "Duplicates with different labels, images that the image check flagged, and outdated corrections.",
    has: (at) => (isOpen(at) ? data.table?.problems[at] : decisionOf(at).conflict),
  },
  {
    key: "next",
    title: "Label next",
    help: "The unlabelled images that would teach a model the most.",
    has: (at) => isOpen(at) && data.opinions?.labelNext[at],
    priority: (at) => -data.opinions.labelNext[at],
  },
  {
    key: "reviewed",
    title: "Reviewed",
    help: "The images that somebody has confirmed, relabelled or excluded, with the latest first.",
    has: decisionOf,
    priority: (at) => decisionOf(at).number,
  },
];

export const chosenWorklist = () => WORKLISTS.find(({ key }) => key === view.list) ?? WORKLISTS[0];

export function drawWorklists() {
  const positions = allPositions();
  const buttons = WORKLISTS.map(({ key, title, help = "", has }) => {
    const count = positions.filter(has).length;
    const isChosen = key === chosenWorklist().key;
    const onclick = () => changeView({ list: key, sort: "", order: "", outcome: "" });
    const properties = { title: help, ariaPressed: isChosen, onclick };
    return (count || isChosen) && element("button", properties, title, element("small", {}, countText(count)));
  });
  const isJudging = !data.opinions && !data.failures.has("opinions");
  byId("worklists").replaceChildren(
    ...buttons.filter(Boolean),
    element("button", { disabled: true, ariaPressed: false, hidden: !isJudging }, "Checking the labels…"),
  );
}
