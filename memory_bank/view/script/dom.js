// Building elements. Strings become text nodes, so nothing that a user wrote is ever read as markup.

const data = JSON.parse(document.getElementById("data").textContent);
const main = document.getElementById("main");

// `el("p.quiet", …)`. A child that is false, empty or missing is left out.
function el(spec, ...children) {
  const [name, ...classes] = spec.split(".");
  const node = document.createElement(name || "div");
  node.classList.add(...classes.filter(Boolean));
  for (const child of children.flat(Infinity)) {
    if (child) node.append(child);
  }
  return node;
}

const link = (spec, href, ...children) => Object.assign(el(`a.${spec}`, children), { href });
const quiet = (label) => label && el("span.quiet", label);
const number = (value) => value.toLocaleString("en");
const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
const section = (heading, ...content) => el("section", el("h3", heading), content);
const notice = (...content) => el("p.notice", content);

const TONES = {
  fresh: "good", fixed: "good", "fixed by a later chat": "good", done: "good", allow: "good", approved: "good",
  stale: "warn", unconfirmed: "warn", ask: "warn",
  "still failing": "bad", deleted: "bad", deny: "bad", denied: "bad",
  "under way": "accent",
};
const tag = (label, tone = TONES[label]) => label && el(`span.tag.${tone ?? ""}`, label);

// Something to type in a terminal. One click selects it whole.
const command = (line) => el("code.command", line);

// A sentence with its commands in backticks.
function sentence(words) {
  return words.split("`").map((part, index) => (index % 2 ? command(part) : part));
}

function shellWord(word) {
  if (/^[\w./:@%+,-]+$/.test(word)) return word;
  return `'${word.replaceAll("'", "'\\''")}'`;
}

// `mb VERB ARGUMENT`, safe to paste whatever the argument holds.
function mb(verb, argument) {
  const endOfOptions = argument.startsWith("-") ? "-- " : "";
  return command(`mb ${verb} ${endOfOptions}${shellWord(argument)}`);
}

function emptyState(heading, ...advice) {
  return el(".empty", el("strong", heading), el("p", advice));
}

function meter(share) {
  const bar = el("i");
  bar.style.width = `${Math.min(100, share * 100)}%`;
  return el("span.meter", bar);
}

// "2026-01-31 09:30" as "Sat, Jan 31, 2026".
function dayOf(when) {
  const day = new Date(`${when.slice(0, 10)}T12:00`);
  if (Number.isNaN(day.getTime())) return "Undated";
  return day.toLocaleDateString("en", { weekday: "short", year: "numeric", month: "short", day: "numeric" });
}

// A browser may refuse storage to a local file. The page then works on, and forgets.
function stored(storage, key) {
  try {
    return JSON.parse(window[storage].getItem(`memory-bank:${key}`));
  } catch {
    return null;
  }
}

function store(storage, key, value) {
  try {
    window[storage].setItem(`memory-bank:${key}`, JSON.stringify(value));
  } catch {
    // As above.
  }
}
