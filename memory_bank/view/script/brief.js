// The first view: what needs attention, and the brief.

function briefView({ q: query = "" }) {
  const [{ body, bytes, budget }] = data.lists.brief.rows;
  const isNew = ["chats", "tasks", "notes"].every((view) => !data.lists[view].total);
  const size = el(".gauge", `${number(bytes)} of ${count(budget, "byte")}`, meter(bytes / budget));
  return [
    isNew ? emptyState("Nothing is remembered yet", sentence(VIEWS.chats.empty)) : tiles(),
    heading(VIEWS.brief.name, VIEWS.brief.about),
    highlight(el(".panel", size, el("pre.brief", briefLines(body.text))), patternsOf(query)),
  ];
}

const inState = (view, state) => data.lists[view].rows.filter((row) => row.state === state).length;

function tiles() {
  const tile = (size, label, href, tone = "") => link(`tile.stop.${size ? tone : ""}`, href, el("b", number(size)), size === 1 ? label.replace(/s$/, "") : label);
  const stateTile = (view, state, label) => tile(inState(view, state), label, address(view, "", { state }), TONES[state]);
  return el(
    ".tiles",
    tile(data.lists.chats.total, "chats", address("chats")),
    tile(data.lists.tasks.rows.filter((task) => !task.isClosed).length, "open tasks", address("tasks")),
    stateTile("failures", "still failing", "still failing"),
    stateTile("notes", "stale", "stale notes"),
    inState("pages", "stale") > 0 && stateTile("pages", "stale", "stale pages"),
  );
}

function briefLines(text) {
  let isQuoted = false;
  return text.split("\n").map((line) => {
    if (line === "</memory-bank-data>") isQuoted = false;
    const node = el(briefStyle(line, isQuoted), withChatLinks(line), "\n");
    if (line === "<memory-bank-data>") isQuoted = true;
    return node;
  });
}

// The brief names a chat by the start of its id.
function withChatLinks(line) {
  return line.split(/(?<=\bchat )([\w-]{6,})/).map((part, index) => {
    const named = index % 2 ? data.lists.chats.rows.filter((chat) => chat.id.startsWith(part)) : [];
    return named.length === 1 ? link("", address("chats", named[0].id), part) : part;
  });
}

function briefStyle(line, isQuoted) {
  if (!isQuoted) return "span.frame";
  if (line.startsWith("## ")) return "b";
  if (line.startsWith("Still failing")) return "span.bad";
  return "span";
}
