// What the user is looking at. It lives in the address after the `#`, so a reload or a bookmark restores it.

const NAMES = [
  "list", "search", "sort", "order", "colour", "lasso", "cohort", "output", "threshold", "outcome", "film", "reveal",
];
const SAVING_DELAY = 100; // Browsers limit how often the address may change.

/** Each of `NAMES` is a string, which is blank for the default. `filters` holds a value or a range for some fields. */
export const view = {};
const listeners = [];
let saving;

function read() {
  const given = new URLSearchParams(location.hash.slice(1));
  for (const name of NAMES) view[name] = given.get(name) ?? "";
  view.filters = new Map([...given].filter(([name]) => !NAMES.includes(name)));
}

function save() {
  const named = NAMES.filter((name) => view[name]).map((name) => [name, view[name]]);
  history.replaceState(null, "", `#${new URLSearchParams([...named, ...view.filters])}`);
}

/** Call `listener` with the names of the parts of the view that have changed. */
export const onViewChange = (listener) => listeners.push(listener);

export function changeView(changes) {
  Object.assign(view, changes);
  clearTimeout(saving);
  saving = setTimeout(save, SAVING_DELAY);
  for (const listener of listeners) listener(Object.keys(changes));
}

/** Filter by a field, or stop doing so if `value` is undefined. */
export function setFilter(key, value) {
  const filters = new Map(view.filters);
  if (value === undefined) filters.delete(key);
  else filters.set(key, value);
  changeView({ filters });
}

read();
addEventListener("hashchange", () => {
  read();
  changeView({ ...view });
});
