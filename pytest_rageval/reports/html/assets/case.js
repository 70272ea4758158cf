// How one case is shown.

function scoreBadge({ status, score }) {
  if (score === null) return element("span", "badge inconclusive", status ?? "unmeasured");
  const garbled = status && status !== "scored";
  const kind = garbled ? "inconclusive" : score >= 1 ? "pass" : score > 0 ? "" : "fail";
  return element("span", `badge ${kind}`, garbled ? status : `score ${decimal(score)}`);
}

function changeBadge(item) {
  if (item.worse) return element("span", "badge fail", "▼ worse");
  return item.better ? element("span", "badge pass", "▲ better") : null;
}

const gap = (number, noun) => element("span", "gap", `${count(number, noun)} left out here: see records.jsonl`);

const marked = (pieces) =>
  pieces.map((piece) => {
    if (typeof piece === "number") return gap(piece, "character");
    return Array.isArray(piece) ? element("mark", "", piece[0]) : piece;
  });

const titled = (title, ...content) => element("div", "", element("h4", "", title), ...content);
const textBox = (kind, pieces) => element("div", `text ${kind}`, marked(pieces));

const chatBoxes = (turns) =>
  turns.flatMap((turn) =>
    typeof turn === "number"
      ? gap(turn, "message")
      : [element("div", "role", turn[0]), textBox("prompt", turn[1])],
  );

const RUNS = ["Baseline", "This run"];

// Each run's version of one part, in columns. A phone stacks them, so each names its run.
function sideBySide(title, parts) {
  if (!parts.some(Boolean)) return null;
  const named = (at) => (parts.length === 1 ? title : `${title}: ${RUNS[at].toLowerCase()}`);
  return element("div", "sides", parts.map((part, at) => (part ? titled(named(at), part) : element("div"))));
}

const caveat = (text) => element("p", "", element("small", "caveat", text));

function replyPart(exchange) {
  if (!exchange?.reply) return null;
  const chances = exchange.probabilities?.map(([label, p]) => `${label} ${p?.toFixed(2)}`);
  return [
    textBox(exchange.unsupported === undefined ? "reply" : "reply unsupported", exchange.reply),
    exchange.unsupported && caveat(`Marked: ${count(exchange.unsupported, "sentence")} that the passages do not support.`),
    exchange.unmarked && caveat("Unsupported, and not marked above:"),
    exchange.unmarked && textBox("problem", exchange.unmarked),
    exchange.cut && caveat(exchange.cut),
    chances && element("p", "", element("small", "", `Probabilities: ${chances.join(" · ")}`)),
  ];
}

function exchangeParts(exchanges, question, title = "Reply") {
  const prompt = (e) => e?.prompt?.length && chatBoxes(e.prompt);
  const passages = (e) => e?.passages && (e.passages.length ? chatBoxes(e.passages) : "Nothing.");
  const shared = exchanges.length === 2 && exchanges[0] && !exchanges[0].prompt && exchanges[1];
  // A system's prompt is only its question, unless it has a history.
  const bare = exchanges.at(-1)?.passages && isOnlyQuestion(exchanges.at(-1).prompt, question);
  return [
    sideBySide(title, exchanges.map(replyPart)),
    sideBySide("Retrieved", exchanges.map(passages)),
    !bare && (shared ? titled("Prompt, the same in both runs", chatBoxes(shared.prompt)) : sideBySide("Prompt", exchanges.map(prompt))),
  ];
}

const isOnlyQuestion = (turns, question) => turns.length === 1 && plain(turns[0][1]) === question;

// The last exchange is the case's own. Those before it are folded, and paired from the end.
function exchangesView(sides, question) {
  const now = sides.at(-1);
  const most = Math.max(...sides.map((side) => side.exchanges.length));
  const at = (back) => sides.map((side) => side.exchanges.at(back));
  const earlier = [];
  for (let back = -most; back < -1; back++) {
    const replies = at(back).map((exchange) => plain(exchange?.reply).replace(/(?<=^.{80}).+/su, "…") || "(none)");
    earlier.push(element("details", "", element("summary", "", replies.join(" → ")), exchangeParts(at(back))));
  }
  if (!earlier.length) return exchangeParts(at(-1), question);
  if (now.skipped) earlier.unshift(gap(now.skipped, "request"));
  const number = most - 1 + now.skipped;
  const folded = element("details", "", element("summary", "", count(number, "request")), earlier);
  return [
    titled("Earlier requests of this case, by their replies", number > 3 ? folded : earlier),
    ...exchangeParts(at(-1), question, "Last reply"),
  ];
}

// A row for each label and a column for each run, so that no value can leave its label.
function labelled(kind, columns) {
  const maps = columns.map((pairs) => new Map(pairs));
  const labels = [...new Set(columns.toReversed().flat().map(([label]) => label))];
  if (!labels.length) return null;
  const head = maps.length > 1 && element("tr", "head", element("td"), RUNS.map((run) => element("th", "", run)));
  const row = (label) =>
    element("tr", "", element("th", "", label), maps.map((map) => element("td", "", marked(map.get(label) ?? []))));
  return element("table", `facts ${kind}`, head, labels.map(row));
}

// `found` and `foundBefore` are the views of a retrieval that came with the answer.
function caseView(item, [now, before, found, foundBefore], tags) {
  const sides = before ? [before, now] : [now];
  const parts = before ? [[foundBefore, before], [found, now]] : [[found, now]];
  const table = (key) => labelled(key, parts.map((pair) => pair.flatMap((side) => side?.[key] ?? [])));
  const [verdicts, facts] = [table("verdicts"), table("facts")];
  const details = facts && [facts, now.moreFacts && gap(now.moreFacts, "detail")];
  const then = before ?? item.before;
  const result = (side) => [scoreBadge(side), " ", element("strong", "", side.status === "not asked" ? "" : side.outcome), side.problem && textBox("problem", side.problem)];
  const causes = causesOf(item);
  const evidence = found?.expected && plain(found.expected) !== plain(now.expected) && found.expected;
  return [
    element("h3", "", item.question, " ", changeBadge(item)),
    element("p", "", element("small", "", [item.id, ...tags].join(" · "))),
    causes && element("p", "cause", causes),
    sideBySide("Result", (then ? [then, now] : [now]).map(result)),
    then && !before && element("p", "no-reply", element("small", "", "The baseline kept no reply: a baseline file holds only scores. Compare with a run folder to see both.")),
    verdicts,
    now.expected && titled("Expected", textBox("expected", now.expected)),
    ...exchangesView(sides, item.question),
    evidence && titled("Evidence that was to be found", textBox("evidence", evidence)),
    details && (verdicts ? element("details", "numbers", element("summary", "", "Details"), details) : titled("Details", details)),
  ];
}

// What is newly at fault, where it got worse.
function causesOf(item) {
  const text = (item.worse ?? item.causes).join("; ");
  return text && `${text[0].toUpperCase()}${text.slice(1)}.`;
}
