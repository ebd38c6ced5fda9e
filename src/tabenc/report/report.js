// Filters and sorts the long tables, marks a verdict's evidence, and says what can be scrolled.

const MOST_PRINTED = 100; // rows of the table of runs
const FILLERS = ["and", "or", "vs", "versus"];

function wordsOf(text) {
  const joined = text.toLowerCase().replaceAll("’", "'").replace(/\bseed[\s=]*(?=\d)/g, "seed");
  return joined.split(/[\s,;/()=+_†-]+/).filter(Boolean);
}

// What a row can be found by: texts, each of a kind such as "name", "level 1" or "Test set".
function fieldsOf(row, headings) {
  const texts = (selector) => [...row.cells[0].querySelectorAll(selector)].map((one) => one.textContent);
  const [code] = texts("code");
  const fields = [
    ...code.split("-").map((level, factor) => [`level ${factor}`, level]),
    ...[code, ...texts(".name")].map((name) => ["name", name]),
    ...texts(".variant").flatMap((all) => all.split(" ")).map((setting) => [setting.split("=")[0], setting]),
    ...texts(".caveat").map((caveat) => ["Status", caveat]),
  ];
  for (const { cellIndex, textContent: kind, classList } of headings.slice(1)) {
    const text = row.cells[cellIndex].textContent;
    if (kind === "Seed") fields.push([kind, `seed ${text}`]);
    else if (!classList.contains("n")) fields.push([kind, text]);
  }
  const experiment = row.closest("table").dataset.experiment;
  if (experiment) fields.push(["Experiment", experiment]);
  return fields.map(([kind, text]) => ({ kind, phrase: wordsOf(text).join(" "), isCode: text === code }));
}

function beginsAWordOf({ phrase, isCode }, word) {
  // M1 is not M10, and seed 1 is not seed 12.
  return !isCode && phrase.split(" ").some((own) => (/\d$/.test(word) ? own === word : own.startsWith(word)));
}

// The query's tests, by their kind. A row must pass one test of every kind.
function testsOf(query, known) {
  const words = wordsOf(query);
  const tests = new Map();
  const add = (kind, test) => tests.set(kind, [...(tests.get(kind) ?? []), test]);
  while (words.length) {
    let length = words.length;
    while (length && !known.has(words.slice(0, length).join(" "))) length -= 1;
    const phrase = words.splice(0, length || 1).join(" ");
    if (length) {
      add(known.get(phrase).kind, (field) => field.phrase === phrase);
    } else if (!FILLERS.includes(phrase)) {
      const test = (field) => beginsAWordOf(field, phrase);
      add([...known.values()].find(test)?.kind ?? Symbol("matches nothing"), test);
    }
  }
  return [...tests.values()];
}

function makeFilterable(card) {
  const [box, count] = [card.querySelector(".filter"), card.querySelector(".count")];
  const tables = [...card.querySelectorAll("table")];
  const rows = tables.flatMap((table) => {
    const headings = [...table.tHead.lastElementChild.cells];
    return [...table.tBodies[0].rows].map((element) => ({ element, fields: fieldsOf(element, headings) }));
  });
  const known = new Map(rows.flatMap(({ fields }) => fields.map((field) => [field.phrase, field])));

  function applyFilter() {
    const kinds = testsOf(box.value, known);
    for (const { element, fields } of rows) {
      element.hidden = !kinds.every((tests) => tests.some((test) => fields.some(test)));
    }
    for (const table of tables) table.hidden = tables.length > 1 && !table.querySelector("tbody tr:not([hidden])");
    const shown = rows.filter(({ element }) => !element.hidden).length;
    count.textContent = `${shown} of ${rows.length} rows`;
    card.classList.toggle("few", shown <= MOST_PRINTED);
  }
  box.addEventListener("input", applyFilter);
  // After Back, a browser restores the box's words late, and with no event.
  addEventListener("pageshow", () => setTimeout(applyFilter));
  applyFilter();
}

function sortBy(heading) {
  const body = heading.closest("table").tBodies[0];
  const numeric = heading.classList.contains("n");
  const before = heading.getAttribute("aria-sort");
  // Numbers start with the largest, and words with A.
  const ascending = before ? before === "descending" : !numeric;
  const compare = numeric ? (a, b) => a - b : new Intl.Collator("en", { numeric: true }).compare;
  const rows = [...body.rows].map((element) => {
    const text = element.cells[heading.cellIndex].textContent;
    const key = numeric ? parseFloat(text) : text;
    return { element, key, empty: key === "" || Number.isNaN(key) };
  });
  rows.sort((a, b) => {
    if (a.empty || b.empty) return a.empty - b.empty; // last, either way
    return ascending ? compare(a.key, b.key) : compare(b.key, a.key);
  });
  for (const other of heading.parentElement.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", ascending ? "ascending" : "descending");
  body.replaceChildren();
  for (const { element } of rows) body.append(element);
}

for (const card of document.querySelectorAll(".filterable")) makeFilterable(card);
for (const heading of document.querySelectorAll("th:has(button)")) {
  heading.addEventListener("click", () => sortBy(heading));
}

// A verdict's link leads to a row or a panel. All that is cited with it carries that one's id.
function markEvidence() {
  const id = decodeURI(location.hash.slice(1).replace(/%(?![\da-f]{2})/gi, "%25"));
  for (const one of document.querySelectorAll("[data-cited]")) one.classList.toggle("marked", one.dataset.cited === id);
  const banner = document.querySelector(".banner.marked");
  if (!banner) return;
  const target = document.getElementById(id);
  const covered = document.querySelector("nav").offsetHeight + banner.offsetHeight + 8;
  document.documentElement.style.setProperty("--covered", `${covered}px`);
  // Show the table's headings or the panel's title too, if they fit on the screen.
  (target.closest("table") ?? target).scrollIntoView({ block: "start", inline: "nearest" });
  (document.querySelector(".frame.row.marked") ?? target).scrollIntoView({ block: "nearest" });
}
addEventListener("hashchange", markEvidence);
addEventListener("load", markEvidence);

const cues = new ResizeObserver((entries) => {
  for (const { target: box } of entries) {
    const sideways = box.scrollWidth > box.clientWidth + 1 && "sideways →";
    const down = box.scrollHeight > box.clientHeight + 1 && "down ↓";
    const cue = box.previousElementSibling;
    cue.hidden = !sideways && !down;
    cue.textContent = `There is more: scroll ${[sideways, down].filter(Boolean).join(" and ")}`;
  }
});
for (const box of document.querySelectorAll(".scroll")) cues.observe(box);
