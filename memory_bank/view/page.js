"use strict";

const data = JSON.parse(document.getElementById("data").textContent);
const [main, search, nav] = ["main", "search", "views"].map((id) => document.getElementById(id));
const PAGE = 100;
const RESULTS_PER_VIEW = 8;
const filters = { branch: "", host: "" };

// Strings become text nodes, so nothing that a user wrote is ever read as markup.
function el(spec, ...children) {
  const [tag, ...classes] = spec.split(".");
  const node = document.createElement(tag || "div");
  node.classList.add(...classes.filter(Boolean));
  node.append(...children.flat().filter(Boolean));
  return node;
}

// The one exception: Markdown that mb rendered with raw HTML turned off.
function prose(html) {
  return Object.assign(el(".prose"), { innerHTML: html });
}

const tag = (label, tone = "") => label && el(`span.tag.${tone}`, label);
const quiet = (label) => label && el("span.quiet", label);
const title = (...content) => el("span.title", ...content);
const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
const line = (...cells) => el(".card", Object.assign(el(".row", ...cells), { tabIndex: 0 }));
const step = (label, tone, ...content) => el(".step", el(`b.${tone}`, label), el("", ...content));

function meter(share) {
  const bar = el("i");
  bar.style.width = `${Math.min(100, share * 100)}%`;
  return el(".meter", bar);
}

function expandable(cells, inside) {
  const card = el("details.card", el("summary.row", cells));
  card.addEventListener("toggle", () => card.append(el(".inside", inside())), { once: true });
  return card;
}

const STEPS = {
  prompt: ["Prompt", "accent"], reply: ["Reply", "accent"], answer: ["Answer"], done: ["Summary", "accent"], text: [""],
  read: ["Read"], edit: ["Edited"], delete: ["Deleted"], ran: ["Ran"], passed: ["Passed", "good"], failed: ["Failed", "bad"],
};
const TONES = {
  fresh: "good", changed: "warn", edited: "warn", moved: "warn", gone: "bad", "under way": "accent", done: "good",
  allow: "good", approved: "good", ask: "warn", deny: "bad", denied: "bad",
};

function chatCard(chat) {
  const cells = [
    title(chat.title),
    chat.failing && tag(`${chat.failing} failing`, "bad"),
    chat.fileCount && tag(count(chat.fileCount, "file")),
    tag(chat.branch, "accent"),
    tag(chat.host),
    quiet(search.value ? chat.when : chat.when.slice(11)),
  ];
  const whole = () => chat.steps.map(({ kind, html, text, detail }) =>
    step(STEPS[kind][0], STEPS[kind][1] ?? "", html ? prose(html) : el("code", text), detail && el("pre", detail)));
  const outline = () => [
    ...chat.files.map((path) => step("Edited", "", el("code", path))),
    el("p.quiet", "This page holds older chats in outline. For the whole chat: ", el("code", `mb show ${chat.id}`)),
  ];
  return expandable(cells, chat.steps ? whole : outline);
}

function noteCard(note) {
  return expandable([title(note.title), tag(note.state, TONES[note.state]), tag(note.kind)], () => [
    note.warning && el("p.warn", note.warning),
    prose(note.html),
    el("p.quiet", el("code", `mb show ${note.id}`)),
  ]);
}

function fixCard(fix) {
  const cells = [title(el("code", fix.command), " ", quiet(fix.headline)), fix.between ? tag("fixed", "good") : tag("still failing", "bad"), quiet(fix.when)];
  return expandable(cells, () => [
    step("Error", "bad", el("pre", fix.error)),
    fix.between && step("Then", "", fix.between.map((action) => el("", el("code", action)))),
    fix.html && step("Answer", "", prose(fix.html)),
    el("p.quiet", el("code", `mb show ${fix.chat}`)),
  ]);
}

function taskCard(task) {
  const card = line(title(task.text), tag(task.state, TONES[task.state]), quiet(task.id));
  card.classList.toggle("done", task.state === "done");
  return card;
}

const VIEWS = {
  brief: { name: "Next chat", about: "Exactly what a new chat on this branch is told." },
  chats: {
    name: "Chats", card: chatCard, group: (chat) => chat.when.slice(0, 10),
    about: data.chats.length > data.wholeChats
      ? `Newest first. The latest ${data.wholeChats} are here whole; older ones by goal and files. mb recall searches them all.`
      : "Newest first. Open one for its prompts, files and commands.",
    empty: "No chats yet. Start one in your editor, or bring in past ones with mb import.",
  },
  tasks: { name: "Tasks", card: taskCard, about: "From the checklist.", empty: "No tasks. Add one with mb task add." },
  notes: { name: "Notes", card: noteCard, about: "Decisions, lessons and facts, and whether their code has changed since.", empty: "No notes. Keep one with mb note, or end a chat with /mb done." },
  fixes: { name: "Failures", card: fixCard, about: "Checks that are still failing, and errors with what got past them.", empty: "No failed command has been recorded." },
  files: {
    name: "Files", about: "By how many chats changed them.", empty: "No chat has changed a file yet.",
    card: (file) => line(title(el("code", file.path)), meter(file.chats / data.files[0].chats), quiet(count(file.chats, "chat"))),
  },
  guard: {
    name: "Guard", about: "The latest decisions of the policy in this project.", empty: "The guard has stopped nothing here. Try a rule with mb policy test.",
    card: (row) => line(tag(row.decision, TONES[row.decision]), title(el("code", row.action)), tag(row.rule), tag(row.agent), quiet(row.when)),
  },
};

const ENTITIES = { "&amp;": "&", "&lt;": "<", "&gt;": ">", "&quot;": '"' };
const searchable = new WeakMap();

function textOf(value, key) {
  if (typeof value === "object" && value) return Object.entries(value).map(([name, inner]) => textOf(inner, name)).join(" ");
  if (typeof value !== "string") return "";
  return key === "html" ? value.replace(/<[^>]*>/g, "").replace(/&\w+;/g, (entity) => ENTITIES[entity] ?? entity) : value;
}

function matching(view) {
  const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
  return data[view].filter((row) => {
    if (view === "chats" && Object.entries(filters).some(([key, wanted]) => wanted && row[key] !== wanted)) return false;
    if (words.length && !searchable.has(row)) searchable.set(row, textOf(row).toLowerCase());
    return words.every((word) => searchable.get(row).includes(word));
  });
}

function list(view, rows, size) {
  const { card, group } = VIEWS[view];
  const holder = el("");
  const more = el("button.more");
  let shown = 0;
  function extend(howMany) {
    for (const row of rows.slice(shown, shown + howMany)) {
      const startsGroup = group && !search.value && (!shown || group(row) !== group(rows[shown - 1]));
      holder.append(...(startsGroup ? [el("h3", group(row))] : []), card(row));
      shown += 1;
    }
    more.textContent = `Show more (${(rows.length - shown).toLocaleString("en")} left)`;
    more.hidden = shown === rows.length;
  }
  more.addEventListener("click", () => extend(PAGE));
  extend(size);
  return [holder, more];
}

function chooser(key, all) {
  const values = [...new Set(data.chats.map((chat) => chat[key]).filter(Boolean))].sort();
  const select = el("select", new Option(all, ""), values.map((value) => new Option(value, value)));
  Object.assign(select, { id: key, value: filters[key], ariaLabel: key });
  select.addEventListener("change", () => {
    filters[key] = select.value;
    render();
    document.getElementById(key).focus();
  });
  return select;
}

function brief() {
  const { text, bytes, budget } = data.brief;
  let isQuoted = false;
  const rows = text.split("\n").map((row) => {
    isQuoted &&= row !== "</memory-bank-data>";
    const node = el(!isQuoted ? "span.frame" : row.startsWith("## ") ? "b" : row.startsWith("Still failing") ? "span.bad" : "span", `${row}\n`);
    isQuoted ||= row === "<memory-bank-data>";
    return node;
  });
  const size = el(".row", title(`${bytes.toLocaleString("en")} of ${count(budget, "byte")}`), meter(bytes / budget));
  const isNew = ["chats", "tasks", "notes"].every((view) => !data[view].length);
  return [isNew && el("p.empty", VIEWS.chats.empty), el(".card", size, el("pre.brief", rows))];
}

function results(found) {
  const sections = Object.entries(found).filter(([, rows]) => rows.length);
  const lists = sections.flatMap(([view, rows]) => [el("h3", `${VIEWS[view].name} · ${rows.length}`), ...list(view, rows, RESULTS_PER_VIEW)]);
  return [el("h2", "Results"), ...(lists.length ? lists : [el("p.empty", "Nothing here matches. mb recall searches every chat in full.")])];
}

function render() {
  const view = Object.hasOwn(VIEWS, location.hash.slice(1)) ? location.hash.slice(1) : "brief";
  const found = Object.fromEntries(Object.keys(VIEWS).filter((key) => VIEWS[key].card).map((key) => [key, matching(key)]));
  for (const link of nav.children) {
    const key = link.hash.slice(1);
    link.lastChild.textContent = found[key]?.length.toLocaleString("en") ?? "";
    link.ariaCurrent = key === view ? "page" : null;
  }
  const { name, about, empty } = VIEWS[view];
  let content = [el("h2", name), el("p.quiet", about)];
  if (view === "brief") content = search.value.trim() ? results(found) : [...content, ...brief()];
  else if (!data[view].length) content.push(el("p.empty", empty));
  else {
    if (view === "chats") content.push(el(".filters", chooser("branch", "All branches"), chooser("host", "All hosts")));
    content.push(...(found[view].length ? list(view, found[view], PAGE) : [el("p.empty", "Nothing in this view matches.")]));
  }
  main.replaceChildren(...data.problems.map((problem) => el("p.warn", problem)), ...content.filter(Boolean));
}

function setTheme(isDark) {
  document.documentElement.dataset.theme = isDark ? "dark" : "light";
  document.getElementById("theme").textContent = isDark ? "Light" : "Dark";
}
const toggleTheme = () => setTheme(document.documentElement.dataset.theme !== "dark");

function move(by) {
  const rows = [...main.querySelectorAll("summary.row, .row[tabindex], .more:not([hidden])")];
  rows[Math.max(0, Math.min(rows.length - 1, rows.indexOf(document.activeElement) + by))]?.focus();
}

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.tagName === "SELECT") return;
  const clear = () => {
    search.value = "";
    search.blur();
    render();
  };
  const view = Object.keys(VIEWS)[event.key - 1];
  const actions = event.target === search
    ? { Escape: clear, ArrowDown: () => move(1), Enter: () => move(1) }
    : { Escape: clear, "/": () => search.select(), j: () => move(1), k: () => move(-1), t: toggleTheme, ...(view && { [event.key]: () => (location.hash = view) }) };
  if (!actions[event.key]) return;
  event.preventDefault();
  if (event.key === "/") search.focus();
  actions[event.key]();
});

document.title = `${data.project} · Memory Bank`;
document.getElementById("project").textContent = data.project;
document.getElementById("made").textContent = [data.branch, data.made].filter(Boolean).join(" · ");
document.getElementById("theme").addEventListener("click", toggleTheme);
nav.append(...Object.entries(VIEWS).map(([key, { name }]) => Object.assign(el("a", name, el("span.quiet")), { href: `#${key}` })));
search.addEventListener("input", render);
addEventListener("hashchange", render);
setTheme(matchMedia("(prefers-color-scheme: dark)").matches);
render();
