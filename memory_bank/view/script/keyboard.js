// The search box and the keys.

const searchBox = document.getElementById("search");
const TYPING_PAUSE = 120; // milliseconds
let pendingSearch = null;

// One search is one step of the history, however many letters it took.
function submitSearch() {
  clearTimeout(pendingSearch);
  const { view, options } = currentRoute();
  const isSearching = view === "search";
  if (searchBox.value === (isSearching ? options.q : "")) return;
  go(address("search", "", { q: searchBox.value }), { replace: isSearching });
}

function enterResults() {
  submitSearch();
  place.stop = undefined;
  move(1);
}

// From a row to its list, and from a search to where it began.
function goUp() {
  searchBox.blur();
  const { view, id, options } = currentRoute();
  if (id) go(listAbove(view, options.q));
  else if (view === "search") go(lastSeen.beforeSearch || address("home"));
  else render();
}

function actionFor({ key, target }) {
  if (key === "Escape") return goUp;
  if (target === searchBox) return { ArrowDown: enterResults, Enter: enterResults }[key];
  if (/^[1-9]$/.test(key)) return () => go(menu.querySelectorAll("a")[key - 1].hash);
  const startSearch = () => {
    searchBox.focus();
    searchBox.select();
  };
  return { "/": startSearch, j: () => move(1), k: () => move(-1), t: toggleTheme }[key];
}

function watchKeys() {
  searchBox.addEventListener("input", () => {
    clearTimeout(pendingSearch);
    pendingSearch = setTimeout(submitSearch, TYPING_PAUSE);
  });
  document.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing || event.target.tagName === "SELECT") return;
    const action = actionFor(event);
    if (!action) return;
    event.preventDefault();
    action();
  });
}
