// Showing the current address, and starting up.

const menu = document.getElementById("views");

function contentOf({ view, id, options }) {
  if (view === "search") return searchView(options);
  if (view === "home") return homeView();
  if (view === "brief") return briefView(options);
  if (id) return detailView(view, id, options);
  return listView(view, options);
}

function render() {
  const route = currentRoute();
  const focused = document.activeElement;
  const isTyping = focused === searchBox && route.view === "search";
  clearTimeout(pendingSearch);
  noteVisit(route);
  leavePlace();
  enterPlace();
  main.replaceChildren(el("", problems(), contentOf(route)));
  restorePlace({ takeFocus: !isTyping });
  if (focused.tagName === "SELECT") document.getElementById(focused.id)?.focus();
  if (focused.matches(".chip")) main.querySelector(".chip[aria-current]")?.focus();
  showRoute(route);
}

function showRoute({ view, options }) {
  if (searchBox.value !== (options.q ?? "")) searchBox.value = options.q ?? "";
  for (const item of menu.querySelectorAll("a")) item.ariaCurrent = item.hash === address(view) ? "page" : null;
  const current = menu.querySelector("[aria-current]");
  if (current) menu.scrollLeft = current.offsetLeft - menu.clientWidth / 3;
  document.title = [main.querySelector("h2")?.textContent, data.project, "Memory Bank"].filter(Boolean).join(" · ");
}

function problems() {
  if (!data.problems.length) return null;
  const lines = data.problems.map((problem) => el("p", problem));
  return el(".callout", fold(`${count(lines.length, "problem")} in reading the bank`, lines, { open: lines.length <= 3 }));
}

function menuItem([view, { name, group }]) {
  const stale = inState(view, "stale").length;
  const size = view !== "brief" && el("span.size", number(data.lists[view].total));
  return [group && el("p", group), link("", address(view), name, stale > 0 && tag(`${number(stale)} stale`, "warn"), size)];
}

document.getElementById("project").textContent = data.project;
document.getElementById("branch-name").textContent = data.branch;
document.getElementById("made").textContent = data.made;
menu.append(link("", address("home"), "Overview"), ...Object.entries(VIEWS).flatMap(menuItem).filter(Boolean));
addEventListener("hashchange", render);
startTheme();
watchPlace();
watchKeys();
render();
