// One row at its own address, with links to what it belongs with.

function detailView(view, id, { q: query = "" }) {
  const { name, noun, marks, detail, isCode } = VIEWS[view];
  const row = rowOf(view, id);
  const back = link("back", listAbove(view, query), `← ${query ? "Results" : name}`);
  if (!row) return [back, emptyState(`This page has no such ${noun}`, "It may be newer than this snapshot, or forgotten. ", command("mb view"), " writes a new page.")];
  const article = el(
    "article",
    el(`h2.title.${isCode ? "mono" : ""}`, isCode ? row.title : withCode(row.title)),
    el("p.marks", tag(row.state), marks?.(row, { isInList: false }), row.when && el("time", row.when)),
    detail(row),
  );
  return [back, highlight(article, patternsOf(query))];
}

function chatRows(name, ids, extraOf = () => ({})) {
  const chats = ids.map((id) => rowOf("chats", id)).filter(Boolean);
  return chats.length > 0 && section(name, paged(name, chats, (chat) => listRow("chats", chat, extraOf(chat))));
}

// A note, page, ADR, idea or log entry.
function documentDetail(row) {
  const whole = mb("show", row.id);
  if (!row.body) return notice("This page holds only its title. For its text: ", whole);
  const sheet = wordsOf(row.body).trim() && el(".sheet", shown(row.body, whole));
  return [sheet, row.chat && chatRows("From the chat", [row.chat]), el("p.quiet", "In a terminal: ", whole)];
}

function staleness(row, ...advice) {
  if (!row.findings?.length) return null;
  return el(".callout", el("strong", "This may be out of date"), el("ul", row.findings.map((finding) => el("li.typed", finding))), advice);
}

function noteDetail(note) {
  const replace = command(`mb note TITLE --body TEXT ${note.hasLostCode ? "--file PATH " : ""}--supersedes ${shellWord(note.id)}`);
  const advice = note.hasLostCode // `mb confirm` needs code to anchor to
    ? [el("p", "If it went with its code: ", mb("forget", note.id)), el("p", "If it now holds for another file: ", replace)]
    : [el("p", "If it still holds: ", mb("confirm", note.id)), el("p", "If not, replace it: ", replace)];
  const paths = note.files.filter((path) => rowOf("files", path));
  return [
    staleness(note, advice),
    documentDetail(note),
    paths.length > 0 && section("About", el(".rows", paths.map((path) => listRow("files", rowOf("files", path))))),
  ];
}

function pageDetail(page) {
  return [staleness(page, el("p", "Correct those lines in ", el("code", page.path), ", then run ", command("mb check"), ".")), documentDetail(page)];
}

function instructionDetail(instruction) {
  return [
    instruction.state === "unconfirmed" && el(".callout", el("p", "Chats are told this only as data. If it is yours: ", mb("confirm", instruction.id))),
    staleness(instruction, el("p", "Correct it with ", mb("edit", instruction.id), ", or remove it with ", mb("forget", instruction.id), ".")),
    el(".sheet", ruleHistory(instruction), ruleCommands(instruction)),
    instruction.deny.length > 0 && section("Denies", el(".sheet.typed.mono", instruction.deny.join("\n"))),
    instruction.said && section("You said", el(".sheet.typed", instruction.said)),
    instruction.files.length > 0 && section("Applies to", el(".sheet.typed.mono", instruction.files.join("\n"))),
    el("p.quiet", "In a terminal: ", mb("show", instruction.id)),
  ];
}

function failureDetail(failure) {
  const whole = mb("show", failure.chat);
  const { command, error = { text: failure.summary } } = failure;
  return [
    command && command.text !== failure.title && section("Command", shown(command, whole, "pre.output")),
    error.text && section("Error", shown(error, whole, "pre.output")),
    failure.cure && section("What got past it", el(".sheet.typed.sentence", sentence(failure.cure))),
    chatRows("Failed in", [failure.chat], () => ({ options: { step: failure.step } })),
    failure.fixedBy && chatRows("Fixed by a later chat", [failure.fixedBy]),
  ];
}

function fileDetail(file) {
  const index = data.lists.files.rows.indexOf(file);
  const chats = data.lists.chats.rows.filter((chat) => chat.edited.includes(index) || chat.deleted.includes(index));
  const notes = data.lists.notes.rows.filter((note) => note.files.includes(file.id));
  const isChange = ({ kind, body }) => ["edit", "delete"].includes(kind) && body.text === file.id;
  const change = (chat) => ({
    summary: chat.deleted.includes(index) ? "Deleted it" : "Edited it",
    options: { step: chat.steps?.findLast(isChange)?.number },
  });
  return [
    notes.length > 0 && section("Notes about it", paged("notes", notes, (note) => listRow("notes", note))),
    chatRows("Chats that changed it", chats.map((chat) => chat.id), change),
    el("p.quiet", "With its commits: ", mb("why", file.id)),
  ];
}

function taskDetail(task) {
  return !task.isClosed && el("p.quiet", "When it is finished: ", mb("task done", task.id));
}

function guardDetail() {
  return el("p.quiet", "For the guard's whole record: ", command(data.lists.guard.rest));
}
