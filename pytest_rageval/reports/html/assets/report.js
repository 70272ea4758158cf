// The case browser. What it shows follows from the address: #SECTION?FILTER=VALUE&case=ID.

const PAGE = 50;
const FILTERS = ["suite", "metric", "cause", "outcome", "status", "show", "text"];
const form = byId("filters");
const fields = form.elements;
const chunks = new Map();
const state = { index: null, cases: [], listed: [], first: 0, listKey: null, turn: 0 };

async function unpack(id) {
  const binary = atob(byId(id).textContent);
  const bytes = new Uint8Array(binary.length);
  for (let at = 0; at < binary.length; at++) bytes[at] = binary.charCodeAt(at);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Response(stream).json();
}

// This run's view of a case, then the baseline's where its records were at hand.
async function sidesOf(item) {
  const number = Math.floor(item.position / state.index.chunk);
  if (!chunks.has(number)) chunks.set(number, unpack(`case-chunk-${number}`));
  return (await chunks.get(number))[item.position % state.index.chunk];
}

// Filters

const SHOWS = {
  "": () => true,
  missed: (item) => item.score === null || item.score < 1 || item.causes.length,
  failed: (item) => item.failed,
  worse: (item) => item.worse,
  better: (item) => item.better,
  changed: (item) => item.changed,
};

// With a gated metric chosen, "worse" means worse on that metric.
function showFilter({ show = "", metric }) {
  const gates = state.index.gates.filter(([name, kind]) => name === metric && kind === show);
  const own = new Set(gates.flatMap((gate) => gate[2]));
  if (gates.length) return (item) => own.has(item.position);
  return Object.hasOwn(SHOWS, show) ? SHOWS[show] : () => false;
}

// The counts at the top are of what is newly at fault.
const causesUnder = (item, show) => (["worse", "failed"].includes(show) && item[show]) || item.causes;

function offer(select, values) {
  const options = [...new Set(values)].slice(0, 1000).map((value) => new Option(value, value));
  select.replaceChildren(new Option("all", ""), ...options);
}

function offerChoices(chosenSuite) {
  const within = (suite) => !chosenSuite || suite === chosenSuite;
  const cases = state.cases.filter((item) => within(item.suite));
  const metrics = [...state.metrics].filter(([, shapes]) => within(state.index.shapes[shapes[0]][0]));
  offer(fields.metric, metrics.map(([name]) => name));
  offer(fields.cause, cases.flatMap((item) => [item.causes, item.worse, item.failed].flat().filter(Boolean)).sort());
  fields.cause.parentElement.hidden = fields.cause.length === 1 && !readView().cause;
  offer(fields.outcome, [...new Set(cases.flatMap((item) => item.outcomes))].filter(Boolean).sort());
  offer(fields.status, cases.map((item) => item.status));
}

function fillForm(view) {
  offerChoices(view.suite);
  for (const name of FILTERS) {
    const [field, value] = [fields[name], view[name] ?? ""];
    if (field.value !== value) field.value = value;
    // A link from another run may name what this one lacks. It then matches nothing, visibly.
    if (field.selectedIndex === -1) field.add(new Option(value, value, false, true));
  }
}

async function matching(view, words) {
  const shapes = view.metric && new Set(state.metrics.get(view.metric));
  const shown = showFilter(view);
  const kept = state.cases.filter(
    (item) =>
      ["suite", "status"].every((key) => !view[key] || item[key] === view[key]) &&
      (!view.outcome || item.outcomes.includes(view.outcome)) &&
      (!view.cause || causesUnder(item, view.show).includes(view.cause)) &&
      (!shapes || item.shapes.some((shape) => shapes.has(shape))) &&
      shown(item),
  );
  if (!words.length) return kept;
  for (const item of kept) item.text ??= searchable(item, await sidesOf(item));
  return kept.filter((item) => words.every((word) => item.text.includes(word)));
}

// The address

const readView = () => Object.fromEntries(new URLSearchParams(location.hash.match(/\?.*/)?.[0]));
const sectionOf = (hash) => hash.slice(1).split("?")[0];
// On a phone the open case is below the list, and out of sight.
const isStacked = () => byId("case").offsetTop > byId("case-list").getBoundingClientRect().bottom + scrollY;

function scrollToSection(hash) {
  const section = sectionOf(hash);
  const toCase = section === "cases" && readView().case && isStacked();
  moveTo(byId(toCase ? "case" : section) ?? byId("top"));
}

function address(section, view) {
  const query = String(new URLSearchParams(Object.entries(view).filter(([, value]) => value)));
  return `#${section}${query && "?"}${query}`;
}

// Steps of one `run`, such as the letters of a search, are undone by one Back.
function go(view, run = null) {
  const hash = address("cases", view);
  const replaces = hash === location.hash || (run && history.state?.run === run);
  history[replaces ? "replaceState" : "pushState"]({ run }, "", hash);
  return show();
}

const openCase = (item, run) => go({ ...readView(), case: item.id }, run);

// An entry without a state is new, as from a link. On Back or a reload the browser scrolls.
async function arrive() {
  const isNew = !history.state;
  if (isNew) history.replaceState({}, "");
  await show();
  if (isNew && location.hash) scrollToSection(location.hash);
}

// The list

function listItem(item) {
  const button = element(
    "button",
    "",
    element("span", "question", item.question),
    element("small", "", [item.suite, item.ids.length === 1 && item.id.split("/").at(-1), causesOf(item)].filter(Boolean).join(" · ")),
    element("span", "quiet", item.preview === "" ? "(empty reply)" : (item.preview ?? item.outcome)),
    element("span", "", changeBadge(item), " ", scoreBadge(item)),
  );
  button.type = "button";
  button.dataset.case = item.id;
  button.addEventListener("click", () => openCase(item).then(() => isStacked() && moveTo(byId("case"))));
  return element("li", "", button);
}

function drawList(words) {
  const { listed, first } = state;
  const items = listed.slice(first, first + PAGE);
  byId("case-list").replaceChildren(...items.map(listItem));
  markWords(byId("case-list"), words);
  byId("page").textContent = items.length ? `${whole(first + 1)} to ${whole(first + items.length)}` : "";
  byId("previous").disabled = first === 0;
  byId("next").disabled = first + PAGE >= listed.length;
}

function pointAt(item) {
  const list = byId("case-list");
  const buttons = [...list.querySelectorAll("button")];
  const current = buttons.find((button) => button.dataset.case === item?.id);
  for (const button of buttons) {
    button.ariaCurrent = button === current ? "true" : null;
    button.tabIndex = button === (current ?? buttons[0]) ? 0 : -1;
  }
  // scrollIntoView would move the page as well.
  const top = current?.offsetTop ?? 0;
  const least = top + (current?.offsetHeight ?? 0) - list.clientHeight;
  list.scrollTop = Math.min(top, Math.max(list.scrollTop, least));
}

function moveInList(event) {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  const rows = [...byId("case-list").children];
  const at = rows.indexOf(event.target.closest("li")) + step;
  if (!rows[at]) return;
  event.preventDefault();
  rows[at].firstChild.focus();
  openCase(state.listed[state.first + at], "arrows");
}

// Draws what the address says. A later call overtakes one that is still unpacking text.
async function show() {
  const turn = ++state.turn;
  const view = readView();
  const words = searchWords(view.text ?? "");
  fillForm(view);
  for (const link of document.querySelectorAll("nav a")) link.hash = address(sectionOf(link.hash), view);
  if (words.length) byId("case-count").textContent = "Searching…";
  const listed = await matching(view, words);
  const item = view.case ? state.cases.find(({ ids }) => ids.includes(view.case)) : listed[0];
  const sides = item && (await sidesOf(item));
  if (turn !== state.turn) return;

  const all = count(state.cases.length, state.index.noun);
  byId("case-count").textContent = listed.length === state.cases.length ? all : `${whole(listed.length)} of ${all}`;
  const first = Math.floor(Math.max(0, listed.indexOf(item)) / PAGE) * PAGE;
  const listKey = JSON.stringify([first, FILTERS.map((name) => view[name])]);
  // Drawing the same rows again would take the focus from them.
  const isNew = listKey !== state.listKey;
  Object.assign(state, { listed, first, listKey });
  if (isNew) drawList(words);
  pointAt(item);

  const pane = byId("case");
  if (item) {
    const tags = state.index.shapes[item.shapes.at(-1)][1].filter(([key]) => key !== "stage").map(([key, value]) => `${key}: ${value}`);
    pane.replaceChildren(...caseView(item, sides, tags).filter(Boolean));
    markWords(pane, words);
    unfoldHits(pane, words);
  } else {
    pane.replaceChildren(element("p", "quiet", view.case ? `This run has no case ${view.case}.` : "No case matches."));
  }
  pane.scrollTop = 0;
}

// Start

function caseFrom(row, position) {
  const [ids, question, status, outcome, outcomes, score, preview, causes, then, rose, changed, shapes, worse, failed] = row;
  const before = then && { outcome: then[0], score: then[1] };
  const suite = state.index.shapes[shapes[0]][0];
  const known = { id: ids.at(-1), position, suite, before, better: rose && !worse };
  return { ...known, ids, question, status, outcome, outcomes, score, preview, causes, changed, shapes, worse, failed };
}

function applyForm(event) {
  const view = Object.fromEntries(new FormData(form));
  if (event.target === fields.suite) {
    offerChoices(view.suite);
    for (const name of ["metric", "cause", "outcome", "status"]) {
      if (![...fields[name].options].some(({ value }) => value === view[name])) delete view[name];
    }
  }
  go(view, event.target === fields.text ? "typing" : null);
}

async function start() {
  state.index = await unpack("case-index");
  state.metrics = new Map(state.index.metrics);
  // What got worse comes first, and cases that asked no model come last.
  const rank = (item) => (item.worse ? 0 : item.failed ? 1 : item.preview === null ? 3 : 2);
  state.cases = state.index.rows.map(caseFrom).sort((a, b) => rank(a) - rank(b));
  offer(fields.suite, state.index.shapes.map(([suite]) => suite));
  form.addEventListener("input", applyForm);
  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("reset", () => go({}));
  byId("case-list").addEventListener("keydown", moveInList);
  byId("previous").addEventListener("click", () => openCase(state.listed[state.first - PAGE]));
  byId("next").addEventListener("click", () => openCase(state.listed[state.first + PAGE]));
  // To the browser, an address with filters names no element.
  document.addEventListener("click", (event) => {
    const link = event.target.closest("a");
    if (link?.href === location.href) scrollToSection(link.hash);
  });
  addEventListener("popstate", arrive);
  byId("browser").hidden = !state.cases.length;
  await arrive();
  // On a reload the browser scrolled before the cases were drawn, and so stopped short of them.
  if (sectionOf(location.hash) === "cases") scrollToSection(location.hash);
}

start().catch((error) => {
  byId("case-count").textContent = `This browser cannot show the cases (${error}). They are all in records.jsonl.`;
});
