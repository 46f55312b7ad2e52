// The brief that the next chat would get.

function briefView({ q: query = "" }) {
  const [{ body, bytes, budget }] = data.lists.brief.rows;
  const size = el(".gauge", `${number(bytes)} of ${count(budget, "byte")}`, meter(bytes / budget));
  return [
    heading(VIEWS.brief.name, VIEWS.brief.about),
    highlight(el(".panel", size, el("pre.brief", briefLines(body.text))), patternsOf(query)),
  ];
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
