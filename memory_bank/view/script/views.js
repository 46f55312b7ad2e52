// The table of views, in the order of the menu. Each has a list of the same name in the data.
//   group: starts a part of the menu     marks: what stands beside a row's title     detail: the row at its own address
//   texts: what search reads in a row, besides the fields that all rows share

const VIEWS = {
  brief: {
    name: "Next chat", noun: "brief", about: "Exactly what a new chat on this branch is told.",
  },
  instructions: {
    group: "Knowledge", name: "Instructions, facts", noun: "item", about: "Standing rules, and what chats have learnt. Later chats are told both.",
    empty: "Keep one with `mb remember TEXT`, or draw them from past chats with `/mb learn`.",
    filters: ["state", "kind"], marks: (rule) => [denials(rule), quiet(rule.kind), quiet(rule.reach)],
    texts: (rule) => [rule.said, rule.files, rule.deny], detail: instructionDetail,
  },
  notes: {
    name: "Notes", noun: "note", about: "Decisions, lessons and facts, and whether their code has changed since.",
    empty: "Keep one with `mb note TITLE --body TEXT`, or end a chat with `/mb done`.",
    filters: ["state", "kind"], marks: (note) => quiet(note.kind), texts: (note) => note.files, detail: noteDetail,
  },
  pages: {
    name: "Pages", noun: "page", about: "The bank's own Markdown: status, roadmap, lessons and plans.",
    empty: "Run `mb init` to start the bank's pages.",
    filters: ["state", "kind"], marks: (page) => el("code.quiet", page.id), detail: pageDetail,
  },
  adrs: {
    name: "ADRs", noun: "ADR", about: "Architecture decision records, from the backlog.",
    empty: "Record one with `mb adr TITLE`.",
    filters: ["state"], marks: (adr) => quiet(adr.id), detail: documentDetail,
  },
  chats: {
    group: "History", name: "Chats", noun: "chat", about: "What was asked, done and told, newest first.",
    empty: "Start a chat in your editor, or bring in past ones with `mb import`.",
    filters: ["state", "branch", "host"], byDay: true, marks: chatMarks, texts: chatTexts, detail: chatDetail,
  },
  failures: {
    name: "Failures", noun: "failure",
    about: "Failed checks, and errors that a chat got past. “Still failing” is what the next chat on that branch is told; “no fix seen” is every other one that was not seen to pass.",
    empty: "When a command fails in a chat, it appears here with what fixed it.",
    filters: ["state"], byDay: true, isCode: true, detail: failureDetail,
    texts: (failure) => [failure.error, failure.command, failure.cure],
  },
  files: {
    name: "Files", noun: "file", about: "By how many chats changed them.",
    empty: "When a chat changes a file, it appears here with its chats.",
    filters: ["state"], isCode: true, detail: fileDetail,
    marks: (file) => [meter(file.chats / data.lists.files.rows[0].chats), el("span.quiet.tally", count(file.chats, "chat"))],
  },
  log: {
    name: "Log", noun: "log item", about: "Each stretch of work, and the team's handovers.",
    empty: "Hooks add to the log after each stretch of work. Add your own with `mb log TEXT`.",
    byDay: true, marks: (entry) => tag(entry.kind), detail: documentDetail,
  },
  tasks: {
    group: "Work", name: "Tasks", noun: "task", about: "From the checklist, open ones first.",
    empty: "Add one with `mb task add TEXT`.",
    filters: ["state"], marks: (task) => quiet(task.id), detail: taskDetail,
  },
  ideas: {
    name: "Ideas", noun: "idea", about: "From the backlog.",
    empty: "Keep one for later with `mb idea TITLE`.",
    filters: ["state"], marks: (idea) => [quiet(idea.id), tag(idea.priority)], detail: documentDetail,
  },
  guard: {
    name: "Guard", noun: "guard decision", about: "What the policy decided in this project.",
    empty: "The guard has stopped nothing here. Try a rule with `mb policy test`.",
    filters: ["state"], isCode: true, marks: (row) => [quiet(row.host), tag(row.rule)], texts: (row) => [row.rule], detail: guardDetail,
  },
};
