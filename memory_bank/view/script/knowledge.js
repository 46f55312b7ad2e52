// The first view: the instructions and facts in force, and then what is left to do.

const FIRST_SHOWN = 4;

function homeView() {
  const inForce = data.lists.instructions.rows.filter((rule) => rule.state !== "superseded");
  const [instructions, facts] = ["instruction", "fact"].map((kind) => inForce.filter((rule) => rule.kind === kind));
  const group = (name, rules) => rules.length > 0 && section(name, paged(name, rules, ruleCard, { first: FIRST_SHOWN }));
  const sizes = [instructions.length && count(instructions.length, "instruction"), facts.length && count(facts.length, "fact")];
  const replaced = inState("instructions", "superseded").length;
  const extent = [
    `${sizes.filter(Boolean).join(" and ")} for later chats, newest first. `,
    replaced > 0 && link("", address("instructions", "", { state: "superseded" }), `${number(replaced)} superseded`),
  ];
  const work = [tiles(), openWork()].filter(Boolean);
  return [
    heading("What the memory knows", inForce.length > 0 && extent),
    !inForce.length && noRules(),
    group("Instructions", instructions),
    group("Facts", facts),
    section("Left to do", work.length ? work : el("p.quiet", "Nothing that the memory knows of.")),
  ];
}

function noRules() {
  const isNew = ["chats", "tasks", "notes", "adrs", "ideas"].every((view) => !data.lists[view].total);
  if (isNew) return emptyState("Nothing is remembered yet", sentence(VIEWS.chats.empty));
  return emptyState("No instructions or facts yet", sentence(VIEWS.instructions.empty));
}

const withCode = (words) => words.split(/`([^`]+)`/).map((part, index) => (index % 2 ? el("code", part) : part));

function ruleCard(rule) {
  const marks = [rule.state !== "in force" && tag(rule.state), rule.scope !== "here" && tag(rule.reach, "accent"), denials(rule)];
  return el(
    ".rule",
    el("p", link("stop.title", address("instructions", rule.id), withCode(rule.title)), marks),
    ruleHistory(rule),
    ruleCommands(rule),
  );
}

const denials = (rule) => rule.deny.map((token) => tag(`denies ${token}`, "bad"));

function ruleHistory(rule) {
  const { chat, step } = originOf(rule);
  const origin = chat ? ["From ", link("origin", address("chats", chat.id, { step }), chat.title)] : "Saved";
  const { when, chat: toldTo } = rule.lastTold ?? {};
  const time = rowOf("chats", toldTo) ? link("", address("chats", toldTo), when) : when;
  return el("p.history.quiet", el("span", origin, rule.when && ` on ${rule.when}`), el("span", when ? ["Last told ", time] : "No record that it was told"));
}

// The chat and the step that a rule came from. One that names no chat is traced by the user's words.
function originOf(rule) {
  const bare = (words) => words.replace(/[^\p{L}\p{N}]/gu, "");
  const named = rowOf("chats", rule.chat);
  const wanted = bare(named ? rule.title : rule.said);
  const kinds = named ? ["answer"] : ["prompt", "reply"];
  const candidates = named ? [named] : data.lists.chats.rows;
  for (const chat of wanted ? candidates : []) {
    const step = chat.steps?.find(({ kind, body }) => kinds.includes(kind) && bare(wordsOf(body)).includes(wanted));
    if (step) return { chat, step: step.number };
  }
  return { chat: named };
}

function ruleCommands(rule) {
  if (rule.state === "superseded") return null;
  return el(
    "p.commands.quiet",
    el("span", "Correct", mb("edit", rule.id)),
    rule.scope === "here" && el("span.share", "Share", mb("remember --team", rule.id)),
  );
}

const inState = (view, state) => data.lists[view].rows.filter((row) => row.state === state);

// A count of each kind of trouble that there is, which leads to its list.
function tiles() {
  const tile = (view, state, label) => {
    const size = inState(view, state).length;
    const words = `${VIEWS[view].noun}${size === 1 ? "" : "s"}`;
    return size > 0 && link(`tile.stop.${TONES[state] ?? ""}`, address(view, "", { state }), el("b", number(size)), label.replace("%", words));
  };
  const found = [
    tile("failures", "still failing", "still failing"),
    tile("failures", "no fix seen", "past % with no fix seen"),
    tile("notes", "stale", "stale %"),
    tile("pages", "stale", "stale %"),
  ];
  return found.some(Boolean) && el(".tiles", found);
}

function openWork() {
  const unfinished = ({ title, when, chat }) =>
    link("row.stop", address("chats", chat), el("span.what", el("span.title", withCode(title))), el("span.marks", tag("left by a chat"), el("time", when)));
  const rows = [
    ...data.leftToDo.map(unfinished),
    ...inState("failures", "still failing").map((failure) => listRow("failures", failure)),
    ...data.lists.tasks.rows.filter((task) => !task.isClosed).map((task) => listRow("tasks", task)),
  ];
  return rows.length > 0 && paged("work", rows, (row) => row, { first: 2 * FIRST_SHOWN });
}
