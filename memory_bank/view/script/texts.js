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

function addressOfPath(target) {
  const withoutLine = target.replace(/(#.*|(:\d+)+)$/, "");
  const path = withoutLine.replace(`${data.folder}/`, "").replace(/^\.\//, "");
  const view = ["pages", "files"].find((each) => rowOf(each, path));
  return view && address(view, path);
}

const ENTITIES = { "&amp;": "&", "&lt;": "<", "&gt;": ">", "&quot;": '"' };

function wordsOf(content) {
  if (typeof content === "string") return content;
  if (content.html === undefined) return content.text;
  return content.html.replace(/<[^>]*>/g, "").replace(/&\w+;/g, (entity) => ENTITIES[entity] ?? entity);
}
