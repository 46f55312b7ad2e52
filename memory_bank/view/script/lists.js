// A view's list: its filters, its rows, and what it leaves out.

const PAGE = 100;

function heading(name, about) {
  return el("hgroup", el("h2", name), about && el("p", about));
}

function listView(view, options) {
  const { name, about, empty, byDay, filters = [] } = VIEWS[view];
  const all = data.lists[view].rows;
  if (!all.length) return [heading(name, about), emptyState(`No ${VIEWS[view].noun}s yet`, sentence(empty))];
  const rows = all.filter((row) => filters.every((key) => !options[key] || row[key] === options[key]));
  const nothing = emptyState("Nothing fits these filters", link("", address(view), `Show all ${number(all.length)}`));
  return [
    heading(name, about),
    el(".filters", filters.map((key) => filter(view, key, options))),
    listLimits(view),
    rows.length ? paged(view, rows, (row) => listRow(view, row, { byDay }), { byDay }) : nothing,
  ];
}

function listLimits(view) {
  const { rows, total, whole, rest } = data.lists[view];
  const all = count(total, VIEWS[view].noun);
  if (rows.length < total) return notice(`This page holds ${number(rows.length)} of ${all}, the latest. For the others: `, command(rest));
  if (whole === rows.length) return null;
  const first = rows[whole].id;
  return notice(`This page holds the text of ${number(whole)} of ${all}. For the others, as for this one: `, mb("show", first));
}

function listRow(view, row, { summary = row.summary, options = {}, byDay = false } = {}) {
  const { marks, isCode } = VIEWS[view];
  const when = byDay ? row.when.slice(11) : row.when;
  return link(
    `row.stop.${row.isClosed || row.state === "superseded" ? "past" : ""}`,
    address(view, row.id, options),
    el("span.what", el(`span.title.${isCode ? "mono" : ""}`, row.title), summary && el("span.excerpt", summary)),
    el("span.marks", marks?.(row, { isInList: true }), tag(row.state), when && el("time", when)),
  );
}

// The first rows, and a button for more. `name` tells the lists of one address apart.
function paged(name, rows, build, { first = PAGE, byDay = false } = {}) {
  const holder = el(".rows");
  const more = el("button.more.stop");
  const sizes = (place.sizes ??= {});
  let size = 0;
  function extendTo(wanted) {
    for (const row of rows.slice(size, wanted)) {
      if (byDay && row.when.slice(0, 10) !== rows[size - 1]?.when.slice(0, 10)) holder.append(el("h3", dayOf(row.when)));
      holder.append(build(row));
      size += 1;
    }
    more.textContent = `Show more (${number(rows.length - size)} left)`;
  }
  more.addEventListener("click", () => {
    const firstNew = size;
    extendTo(size + PAGE);
    sizes[name] = size;
    holder.querySelectorAll(".stop")[firstNew].focus();
    if (size === rows.length) more.remove();
  });
  extendTo(sizes[name] ?? first);
  return [holder, size < rows.length && more];
}

function chip(label, size, href, isChosen) {
  const node = link("chip", href, label, el("span", number(size)));
  if (isChosen) node.setAttribute("aria-current", "true");
  return node;
}

const MENUS = { branch: "All branches", host: "All hosts", kind: "All kinds" };

// States are chips with their counts; the others are menus. One that is set is always shown.
function filter(view, key, options) {
  const { rows } = data.lists[view];
  const chosen = options[key] ?? "";
  const sizes = new Map(chosen ? [[chosen, 0]] : []);
  for (const row of rows) {
    if (row[key]) sizes.set(row[key], (sizes.get(row[key]) ?? 0) + 1);
  }
  const values = [...sizes.keys()].sort();
  const addressWith = (value) => address(view, "", { ...options, [key]: value });
  if (key === "state") {
    const chips = values.map((value) => chip(value, sizes.get(value), addressWith(value), value === chosen));
    return values.length > 0 && el(".chips", chip("all", rows.length, addressWith(""), !chosen), chips);
  }
  if (values.length < 2 && !chosen) return null;
  const menu = el("select", new Option(MENUS[key], ""), values.map((value) => new Option(`${value} (${number(sizes.get(value))})`, value)));
  Object.assign(menu, { id: key, value: chosen, ariaLabel: key });
  menu.addEventListener("change", () => go(addressWith(menu.value)));
  return menu;
}
