// Finds words in any order, and marks them.

// Phones type curly quotes, and models write them.
const QUOTES = { "'": "['‘’‚]", '"': '["“”„]' };
const folded = (text) => Object.entries(QUOTES).reduce((so, [quote, any]) => so.replace(new RegExp(any, "g"), quote), text.toLowerCase());

// A phrase in double quotes counts as one word.
const searchWords = (text) => [...folded(text).matchAll(/"([^"]+)"|[^\s"]+/g)].map((found) => found[1] ?? found[0]);

function searchable(item, sides) {
  const chat = (turns) => (turns ?? []).map((turn) => plain(turn[1]));
  const texts = sides.filter(Boolean).flatMap((side) => [
    side.outcome,
    plain(side.expected),
    plain(side.problem),
    ...chat([...side.verdicts, ...side.facts]),
    ...side.exchanges.flatMap((e) => [...chat(e.prompt), plain(e.reply), ...chat(e.passages)]),
  ]);
  return folded([...item.ids, item.question, ...item.causes, ...texts].join("\n"));
}

function markWords(root, words) {
  if (!words.length) return;
  const longestFirst = words.toSorted((a, b) => b.length - a.length);
  const literals = longestFirst.map((word) => word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&").replaceAll("'", QUOTES["'"]));
  const pattern = new RegExp(`(${literals.join("|")})`, "iu");
  const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
  const nodes = [];
  while (walker.nextNode()) nodes.push(walker.currentNode);
  for (const node of nodes) {
    const parts = node.data.split(pattern);
    if (parts.length === 1 || node.parentElement.closest("h4, .role, .gap, .badge")) continue;
    node.replaceWith(...parts.map((part, at) => (at % 2 ? element("mark", "hit", part) : part)));
  }
}

// Opens folded requests only for a word that is in sight nowhere else.
function unfoldHits(root, words) {
  for (const word of words) {
    const hits = [...root.querySelectorAll(".hit")].filter((hit) => folded(hit.textContent) === word);
    if (hits.some((hit) => !hit.closest("details"))) continue;
    for (const fold of root.querySelectorAll("details")) fold.open ||= fold.contains(hits[0] ?? null);
  }
}
