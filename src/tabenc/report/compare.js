// Shows two encodings side by side. It computes nothing: side_by_side.py packs every number.

const card = document.getElementById("compare");
const experiments = JSON.parse(document.getElementById("comparisons").textContent);
const [experimentBox, firstBox, secondBox] = card.querySelectorAll("select");
const NO_NUMBER = -32768;
const NONE = "–";
const listed = new Intl.ListFormat("en-GB");

const chosenExperiment = () => experiments[experimentBox.selectedIndex];
const codeOf = (model) => `${model.code} ${model.variant}`.trim();
const nameOf = (model) => `${model.names[0] ?? model.code} ${model.variant}`.trim();

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

// Each model is listed under every name and under its code, so that typing either finds it.
function listModels(box, { models }) {
  const option = (model, text) =>
    Object.assign(new Option(text + (model.scored ? "" : ", no score"), model.label), { disabled: !model.scored });
  const byName = models.flatMap((model) => model.names.map((name) => option(model, `${name} (${codeOf(model)})`)));
  byName.sort((a, b) => a.text.localeCompare(b.text));
  const byCode = models.map((model) =>
    option(model, codeOf(model) + (model.names.length ? ` (${model.names.join(", ")})` : "")),
  );
  box.replaceChildren();
  for (const [label, options] of [["By name", byName], ["By code", byCode]]) {
    if (options.length) box.append(Object.assign(element("optgroup", "", ...options), { label }));
  }
}

function choose(first, second) {
  for (const [box, label] of [[firstBox, first], [secondBox, second]]) {
    listModels(box, chosenExperiment());
    box.value = label;
  }
}

// Model i minus model j on a test set, in tenths of a point, and the letter for what that says.
function difference(set, i, j) {
  const [later, earlier] = [Math.max(i, j), Math.min(i, j)];
  const place = (later * (later - 1)) / 2 + earlier;
  const bytes = Uint8Array.from(atob(set.differences.slice(8 * place, 8 * place + 8)), (c) => c.charCodeAt(0));
  const numbers = [0, 2, 4].map((at) => new DataView(bytes.buffer).getInt16(at, true));
  const [value, low, high] = numbers.map((number) => (number === NO_NUMBER ? NaN : number));
  const reading = set.readings[place];
  if (i > j) return { value, low, high, reading };
  return { value: -value, low: -high, high: -low, reading: { F: "S", S: "F" }[reading] ?? reading };
}

function signed(tenths) {
  if (Number.isNaN(tenths)) return NONE;
  return (tenths < 0 ? "−" : tenths > 0 ? "+" : "") + (Math.abs(tenths) / 10).toFixed(1);
}

function estimate(value, interval) {
  const bounds = element("span", "quiet", interval === NONE ? "no interval" : interval);
  return element("td", "n", element("b", "", value), " ", bounds);
}

function rowOf(set, pair, found, names) {
  const accuracies = pair.map((index) => set.accuracies[index]);
  const { value, low, high, reading } = found;
  const words = {
    F: `${names[0]} is clearly ahead.`,
    S: `${names[1]} is clearly ahead.`,
    N: "No clear difference.",
    "?": "These runs cannot tell.",
  };
  const verdict = element("td", "says", element("FS".includes(reading) ? "b" : "span", "", words[reading]));
  if (accuracies.every(([, , aboveShortcut]) => !aboveShortcut)) verdict.append(" Neither is above the shortcut.");
  return element(
    "tr",
    "",
    Object.assign(element("th", "", set.name), { scope: "row" }),
    ...accuracies.map(([accuracy, interval]) => estimate(accuracy, interval)),
    element("td", "n", set.shortcut),
    estimate(signed(value), reading === "?" ? NONE : `[${signed(low)}, ${signed(high)}]`),
    verdict,
  );
}

function inWords(experiment, models, names, found) {
  const setsWith = (letter) => experiment.sets.filter((_, at) => found[at].reading === letter).map((set) => set.name);
  const on = (letter, all, sentence) => {
    const sets = setsWith(letter);
    const where = sets.length > 1 && sets.length === found.length ? `${all} test set` : listed.format(sets);
    return sets.length ? sentence(where) : "";
  };
  return [
    on("F", "every", (sets) => `${names[0]} is clearly ahead on ${sets}.`),
    on("S", "every", (sets) => `${names[1]} is clearly ahead on ${sets}.`),
    on("N", "any", (sets) => `The difference is not clear on ${sets}.`),
    on("?", "any", (sets) => `No interval can be given on ${sets}. ${experiment.no_interval}`),
    experiment.learnt ? "" : "These runs do not show that any encoding has learnt the task.",
    ...models.map((model, side) => (model.caveat ? `${names[side]} has ${model.caveat}.` : "")),
    ...models.map((model, side) => (model.improving ? `${names[side]} was still improving (†).` : "")),
  ];
}

function show(notice = "") {
  const experiment = chosenExperiment();
  const pair = [firstBox, secondBox].map((box) => experiment.models.findIndex((model) => model.label === box.value));
  const models = pair.map((index) => experiment.models[index]);
  // Two encodings can share a name, as the paper's do.
  const names = models.map(nameOf(models[0]) === nameOf(models[1]) ? codeOf : nameOf);
  const same = pair[0] === pair[1];
  const found = same ? [] : experiment.sets.map((set) => difference(set, ...pair));
  const sentences = same ? ["Pick two different encodings."] : inWords(experiment, models, names, found);
  document.getElementById("reading").textContent = [notice, ...sentences].filter(Boolean).join(" ");
  document.getElementById("measure").textContent = experiment.measure;
  ["first-name", "second-name"].forEach((id, side) => {
    const code = names[side] === codeOf(models[side]) ? "" : element("span", "quiet", models[side].code);
    document.getElementById(id).replaceChildren(names[side] + (models[side].improving ? " † " : " "), code);
  });
  card.querySelector("tbody").replaceChildren(...found.map((one, at) => rowOf(experiment.sets[at], pair, one, names)));
}

// An address such as #first=MATE&second=T0-M0-TPE-B0-E1 names a pair.
function followAddress() {
  const asked = new URLSearchParams(location.hash.slice(1));
  if (!asked.has("first") && !asked.has("second")) return;
  const unknown = [];
  const at = experiments.findIndex(({ name }) => name === (asked.get("experiment") ?? name));
  if (at < 0) unknown.push(asked.get("experiment"));
  experimentBox.selectedIndex = Math.max(at, 0);
  const { models, pair } = chosenExperiment();
  const labels = ["first", "second"].map((key, side) => {
    const wanted = (asked.get(key) ?? pair[side]).toLowerCase();
    const named = (model) => [model.label, model.code, ...model.names].some((name) => name.toLowerCase() === wanted);
    const matches = models.filter((model) => model.scored && named(model));
    if (matches.length !== 1) unknown.push(asked.get(key));
    return matches.length === 1 ? matches[0].label : pair[side];
  });
  choose(...labels);
  show(unknown.length ? `The address names ${listed.format(unknown)}, which has no score here or is not unique, so this is another pair.` : "");
  card.scrollIntoView();
}

card.addEventListener("change", ({ target }) => {
  if (target === experimentBox) choose(...chosenExperiment().pair);
  show();
  const address = { experiment: chosenExperiment().name, first: firstBox.value, second: secondBox.value };
  history.replaceState(null, "", `#${new URLSearchParams(address)}`);
});
addEventListener("hashchange", followAddress);

experimentBox.append(...experiments.map(({ name }) => new Option(name)));
choose(...chosenExperiment().pair);
show();
followAddress();
