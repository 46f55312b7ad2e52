// Showing a text, which is `{text}` or `{html}`, with `cut` if it is only the start of what the bank holds.

// `whole` is the command that prints all of it.
function shown(content, whole, plainSpec = ".typed") {
  if (!content) return null;
  const node = content.html === undefined ? el(plainSpec, content.text) : prose(content.html);
  if (!content.cut) return node;
  const extent = `This is the first ${number(content.cut.shown)} of ${count(content.cut.total, "byte")}.`;
  return [node, notice(extent, " For all of it: ", whole.cloneNode(true))];
}

// The one place where a string is read as markup: Markdown that mb rendered with raw HTML turned off.
function prose(html) {
  const node = Object.assign(el(".prose"), { innerHTML: html });
  for (const anchor of node.querySelectorAll("a")) anchor.replaceWith(tamed(anchor));
  for (const table of node.querySelectorAll("table")) {
    const scroller = el(".scroller");
    table.replaceWith(scroller);
    scroller.append(table);
  }
  return node;
}

// A web link names its site and opens a new tab. A link to a file leads to it in this page, or is only text.
function tamed(anchor) {
  const target = anchor.getAttribute("href");
  const label = [...anchor.childNodes];
  if (/^https?:\/\//i.test(target) && anchor.host) {
    const outside = link("outside", target, label, el("span.site", ` ↗\u00a0${anchor.host}`));
    return Object.assign(outside, { target: "_blank", rel: "noopener noreferrer", title: target });
  }
  const inside = addressOfPath(decoded(target));
  if (inside) return link("", inside, label);
  const isRepeat = anchor.textContent === decoded(target);
  return el("span", label, !isRepeat && target && quiet(` (${decoded(target)})`));
}

// A link is read from the folder of the page or note that holds it, then from the project's, then from the bank's.
function addressOfPath(target) {
  const path = target.replace(/(#.*|(:\d+)+)$/, "").replace(`${data.folder}/`, "");
  const { view, id } = currentRoute();
  const holder = { pages: id, notes: `notes/${id}` }[view];
  const folders = [holder ? `${data.bankFolder}/${holder}/..` : ".", ".", data.bankFolder];
  return folders.map((folder) => addressOfFile(normalised(`${folder}/${path}`))).find(Boolean);
}

function addressOfFile(path) {
  const inBank = path.replace(`${normalised(data.bankFolder)}/`, "");
  const candidates = [["pages", inBank], ["notes", inBank.replace(/^notes\/(.*)\.md$/, "$1")], ["files", path]];
  const found = candidates.find(([view, id]) => rowOf(view, id) && (view === "files" || inBank !== path));
  return found && address(...found);
}

function normalised(path) {
  const parts = [];
  for (const part of path.split("/")) {
    if (part === ".." && parts.length && parts.at(-1) !== "..") parts.pop();
    else if (part && part !== ".") parts.push(part);
  }
  return parts.join("/");
}

const ENTITIES = { "&amp;": "&", "&lt;": "<", "&gt;": ">", "&quot;": '"' };

function wordsOf(content) {
  if (typeof content === "string") return content;
  if (content.html === undefined) return content.text;
  return content.html.replace(/<[^>]*>/g, "").replace(/&\w+;/g, (entity) => ENTITIES[entity] ?? entity);
}
