// Search over all that the page holds. No filter of another view applies to it.

const RESULTS_PER_VIEW = 5;
const EXCERPT = { before: 60, length: 220 };
const searched = new WeakMap();

// A row's passages and all its words: `own`, and `all` with what it was told, which many chats have in common.
function searchable(view, row) {
  if (!searched.has(row)) {
    const particular = VIEWS[view].texts?.(row);
    const texts = [row.body, row.summary, particular, row.findings, row.branch, row.host, row.id].flat(Infinity).filter(Boolean);
    const told = (row.told ?? []).map((each) => each.body);
    const passages = [...texts, ...told].map(wordsOf);
    const joined = (size) => [row.title, ...passages.slice(0, size)].join("\n\0");
    const isCut = Boolean(row.leftOut) || row.toldTotal > row.told?.length || [...texts, ...told].some((content) => content.cut);
    searched.set(row, { passages, isCut, firstTold: texts.length, own: joined(texts.length), all: joined(passages.length) });
  }
  return searched.get(row);
}

const matchesIn = (words, patterns) => patterns.filter((pattern) => pattern.test(words)).length;

// By how much of the query is in the title, and in the row's own words; otherwise the view's order stands.
function matching(view, patterns) {
  const rows = data.lists[view].rows.filter((row) => patterns.every((pattern) => pattern.test(searchable(view, row).all)));
  const score = (row) => matchesIn(row.title, patterns) + matchesIn(searchable(view, row).own, patterns);
  const scores = new Map(rows.map((row) => [row, score(row)]));
  return rows.sort((one, other) => scores.get(other) - scores.get(one));
}

// From the passage with most of the query, around a word that the title does not show.
function excerpt(view, row, patterns) {
  let best = { passage: "", score: 0 };
  const { passages, firstTold, own } = searchable(view, row);
  const isOwnMatch = matchesIn(own, patterns) === patterns.length;
  for (const [index, passage] of passages.slice(0, isOwnMatch ? firstTold : undefined).entries()) {
    const score = matchesIn(passage, patterns);
    if (score > best.score && passage.trim() !== row.title) best = { passage, score, isTold: index >= firstTold };
  }
  const words = best.passage.replace(/\s+/g, " ");
  const present = patterns.filter((pattern) => pattern.test(words));
  const wanted = present.find((pattern) => !pattern.test(row.title)) ?? present[0];
  if (!wanted) return row.summary ?? "";
  const at = words.search(wanted);
  let start = Math.max(0, at - EXCERPT.before);
  if (start) start += words.slice(start, at).indexOf(" ") + 1;
  const end = start + EXCERPT.length;
  const parts = [best.isTold && "It was told: ", start > 0 && "…", words.slice(start, end), end < words.length && "…"];
  return parts.filter(Boolean).join("");
}

function searchView({ q: query = "", in: only = "" }) {
  const patterns = patternsOf(query);
  if (!patterns.length) return [heading("Search"), emptyState("Type a word", 'Put a "phrase in quotes" to find it exactly.')];
  const [brief, ...others] = Object.keys(VIEWS); // the brief only repeats the others, so it goes last
  const found = [...others, brief].map((view) => [view, matching(view, patterns)]).filter(([, rows]) => rows.length);
  const total = found.reduce((sum, [, rows]) => sum + rows.length, 0);
  const chosen = found.filter(([view]) => view === only);
  const tabs = [["", "Everything", total], ...found.map(([view, rows]) => [view, VIEWS[view].name, rows.length])];
  const tab = ([view, name, size]) => chip(name, size, address("search", "", { q: query, in: view }), view === (chosen.length ? only : ""));
  const groups = (chosen.length ? chosen : found).map(([view, rows]) => {
    const result = (row) => {
      const extra = { summary: excerpt(view, row, patterns), options: { q: query } };
      return highlight(listRow(view, row, extra), patterns);
    };
    return section(VIEWS[view].name, paged(view, rows, result, { first: chosen.length ? PAGE : RESULTS_PER_VIEW }));
  });
  return [
    heading("Search", `${count(total, "result")} for ${query}`),
    found.length > 1 && el(".filters", el(".chips", tabs.map(tab))),
    searchLimits(query),
    total ? groups : emptyState("Nothing in this page matches", "Every word must be there. Try fewer, or ", mb("recall", query), "."),
  ];
}

function searchLimits(query) {
  const limits = [];
  for (const [view, { rows, total, whole }] of Object.entries(data.lists)) {
    const { noun } = VIEWS[view];
    const cut = rows.filter((row) => searchable(view, row).isCut).length;
    if (rows.length < total) limits.push(`${number(rows.length)} of ${count(total, noun)}`);
    if (whole < rows.length) limits.push(`the text of ${number(whole)} of ${count(total, noun)}`);
    if (cut) limits.push(`part of ${count(cut, `long ${noun}`)}`);
  }
  return limits.length > 0 && notice(`This search covers only ${limits.join("; ")}. To search the bank itself: `, mb("recall", query));
}
