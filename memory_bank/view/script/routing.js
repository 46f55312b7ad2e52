// Addresses: `#home`, `#VIEW`, `#VIEW/ID` and `#search?q=WORDS`, with any filters after the `?`.

function address(view, id = "", options = {}) {
  const path = id && `/${encodeURIComponent(id).replaceAll("%2F", "/")}`;
  const query = String(new URLSearchParams(Object.entries(options).filter(([, value]) => value)));
  return `#${view}${path}${query && `?${query}`}`;
}

function currentRoute() {
  const [, view, id = "", query = ""] = location.hash.match(/^#?([^/?]*)(?:\/([^?]*))?(?:\?(.*))?$/s);
  const isKnown = view === "search" || Object.hasOwn(VIEWS, view);
  return { view: isKnown ? view : "home", id: decoded(id), options: Object.fromEntries(new URLSearchParams(query)) };
}

function decoded(part) {
  try {
    return decodeURIComponent(part);
  } catch {
    return part; // typed by hand, with a bare "%"
  }
}

function go(target, { replace = false } = {}) {
  if (replace) history.replaceState(null, "", target);
  else history.pushState(null, "", target);
  render();
}

// The latest address of each list, with its filters, and of the last view before a search.
const lastSeen = {};

function noteVisit({ view, id, options }) {
  if (!id) lastSeen[options.q ? `${view} ${options.q}` : view] = location.hash;
  if (view !== "search" && !options.q) lastSeen.beforeSearch = location.hash;
}

// Where a row was opened from: the results of `query`, or else its view's list.
function listAbove(view, query) {
  if (query) return lastSeen[`search ${query}`] ?? address("search", "", { q: query });
  return lastSeen[view] ?? address(view);
}

const rowsById = {};

function rowOf(view, id) {
  rowsById[view] ??= new Map(data.lists[view].rows.map((row) => [row.id, row]));
  return rowsById[view].get(id);
}
