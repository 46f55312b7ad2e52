// One chat: what it was told, what was said and done, and the failures and files that it leads to.

const SPEAKERS = { prompt: "You", reply: "You, in a dialog", choice: "You picked", host: "The host", answer: "Agent", done: "Summary", text: "Added by hand" };
const ACTIONS = {
  read: ["Read"], edit: ["Edited", "accent"], delete: ["Deleted", "bad"],
  ran: ["Ran"], passed: ["Passed", "good"], failed: ["Failed", "bad"], refused: ["Refused"],
};
const MOST_UNFOLDED = 5;
const COMMON_TO_CHATS = ["host", "branch"].filter((key) => new Set(data.lists.chats.rows.map((chat) => chat[key])).size === 1);

const pathsOf = (indexes) => indexes.map((index) => data.lists.files.rows[index].id);

function chatTexts(chat) {
  const steps = (chat.steps ?? []).map((step) => [step.body, step.detail]);
  return [steps, pathsOf([...chat.edited, ...chat.deleted])];
}

// In a list, what every chat has in common is only noise.
function chatMarks(chat, { isInList }) {
  const files = chat.edited.length + chat.deleted.length;
  const unlessCommon = (key) => (isInList && COMMON_TO_CHATS.includes(key) ? "" : chat[key]);
  return [files > 0 && quiet(count(files, "file")), quiet(unlessCommon("host")), tag(unlessCommon("branch"))];
}

function chatDetail(chat) {
  const whole = mb("show", chat.id);
  const failures = data.lists.failures.rows.filter((failure) => failure.chat === chat.id);
  const changes = [...pathsOf(chat.edited).map((path) => fileLine("edit", path)), ...pathsOf(chat.deleted).map((path) => fileLine("delete", path))];
  const isOutline = !chat.steps;
  return [
    isOutline && notice("This page holds older chats in outline. For the whole chat: ", whole.cloneNode(true)),
    el(
      ".folds",
      changes.length > 0 && fold(`Changed ${count(changes.length, "file")}`, changes, { open: isOutline }),
      failures.length > 0 && failureFold(chat, failures),
      toldFold(chat),
    ),
    !isOutline && conversation(chat, whole),
  ];
}

function fold(label, content, { open = false } = {}) {
  return Object.assign(el("details", el("summary.stop", label), el(".inside", content)), { open });
}

function failureFold(chat, failures) {
  const runs = (chat.steps ?? []).filter((step) => step.kind === "failed").length;
  const rows = el(".rows", failures.map((row) => listRow("failures", row)));
  if (runs <= failures.length) return fold(count(failures.length, "failure"), rows);
  const rule = notice("A check that fails again counts once. Any other command counts only if the chat got past its error.");
  return fold([count(failures.length, "failure"), " ", quiet(`from ${count(runs, "failed run")}`)], [rule, rows]);
}

function toldFold(chat) {
  const whole = mb("told", chat.id);
  if (!chat.told) return null;
  if (!chat.told.length) return el("p.quiet", "Nothing is kept of what this chat was told.");
  const bytes = chat.told.reduce((sum, told) => sum + told.bytes, 0);
  const entries = chat.told.map((told) =>
    el(".told", el("h4", told.source, " ", quiet(`${told.when} · ${count(told.bytes, "byte")}`)), shown(told.body, whole, "pre.brief")));
  const rest = chat.toldTotal > chat.told.length && notice(`These are ${chat.told.length} of ${number(chat.toldTotal)}. For all of them: `, whole);
  const pruned = chat.toldPruned > 0 && notice(`${count(chat.toldPruned, "earlier message")} had to make room, and cannot be shown.`);
  return fold(["What it was told ", quiet(`${count(chat.told.length, "message")}, ${count(bytes, "byte")}`)], [pruned, entries, rest]);
}

// Messages, with the actions between two of them as one run.
function conversation(chat, whole) {
  const parts = [];
  let run = [];
  for (const step of chat.steps) {
    if (step.kind in ACTIONS) {
      run.push(step);
      continue;
    }
    parts.push(actionRun(run, whole), step.kind === "gap" ? gap(chat, whole) : message(step, whole));
    run = [];
  }
  return el(".conversation", parts, actionRun(run, whole));
}

function gap({ leftOut, steps }, whole) {
  const total = leftOut + steps.length - 1;
  return notice(`${number(leftOut)} of ${count(total, "step")} are left out here. For all of them: `, whole.cloneNode(true));
}

// An address with `?step=NUMBER` opens at this element.
const numbered = (node, step) => Object.assign(node, { id: `step-${step.number}` });

function message(step, whole) {
  const { kind, body, detail, when } = step;
  const aside = detail && el(".aside", el("b", kind === "done" ? "Next" : "Asked"), shown(detail, whole));
  const node = el(`.message.stop.${kind}`, el("h4", SPEAKERS[kind], when && el("time", when)), shown(body, whole), aside);
  return Object.assign(numbered(node, step), { tabIndex: -1 });
}

function actionRun(steps, whole) {
  if (!steps.length) return null;
  const lines = steps.map((step) => numbered(actionLine(step, whole), step));
  if (steps.length <= MOST_UNFOLDED) return el(".run", lines);
  const tally = (noun, ...kinds) => {
    const size = steps.filter((step) => kinds.includes(step.kind)).length;
    return size && count(size, noun);
  };
  const label = [tally("command", "ran", "passed", "failed", "refused"), tally("edit", "edit"), tally("deletion", "delete"), tally("read", "read")];
  const failed = steps.filter((step) => step.kind === "failed").length;
  return el(".run", fold([label.filter(Boolean).join(", "), " ", failed && tag(`${failed} failed`, "bad")], lines));
}

function actionLine({ kind, body, detail }, whole) {
  if (["read", "edit", "delete"].includes(kind)) return fileLine(kind, body.text);
  return labelled(kind, shown(body, whole, "code.action"), shown(detail, whole, kind === "failed" ? "pre.output" : ".output"));
}

function fileLine(kind, path) {
  const name = el("code.action", path);
  return labelled(kind, rowOf("files", path) ? link("", address("files", path), name) : name);
}

function labelled(kind, ...content) {
  const [label, tone = ""] = ACTIONS[kind];
  return el(".step", el(`b.${tone}`, label), el("", content));
}
