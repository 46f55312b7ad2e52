// The reader's place at each address: the focused row, the scroll, and how much was unfolded. It survives a reload.

const PLACES_KEY = `places:${data.project}:${data.made}`;
const places = stored("sessionStorage", PLACES_KEY) ?? {};
let place = {};

// All that `j` and `k` may stop at, in reading order.
const stops = () => [...main.querySelectorAll(".stop")];

function leavePlace() {
  place.scroll = scrollY;
  place.open = [...main.querySelectorAll("details")].map((fold) => fold.open);
}

function enterPlace() {
  place = places[location.hash] ??= {};
}

function restorePlace({ takeFocus }) {
  const target = openedAt();
  if (place.open) main.querySelectorAll("details").forEach((fold, index) => (fold.open = place.open[index]));
  if (takeFocus) (stops()[place.stop] ?? main).focus({ preventScroll: true });
  if (place.scroll === undefined && target) target.scrollIntoView({ block: target.offsetHeight > innerHeight / 2 ? "end" : "center" });
  else scrollTo(0, place.scroll ?? 0);
}

// The step that the address names, unfolded and marked, or else the first match of its query.
function openedAt() {
  const { id, options } = currentRoute();
  const step = document.getElementById(`step-${options.step}`);
  if (!step) return id && ownMatches(main).querySelector("mark");
  step.classList.add("chosen");
  step.closest("details")?.setAttribute("open", "");
  return step;
}

const isFolded = (stop) => stop.matches("details:not([open]) > :not(summary) .stop");
const isAbove = (stop) => stop.getBoundingClientRect().bottom <= document.querySelector("header").offsetHeight;
const isInSight = (stop) => !isAbove(stop) && stop.getBoundingClientRect().top < innerHeight;

// From the last stop that had the focus, even if a button has had it since. If it is out of sight, from what is in sight.
function move(by) {
  const all = stops();
  const last = all[place.stop];
  if (!last || !isInSight(last)) {
    const next = all.find((stop) => !isFolded(stop) && !isAbove(stop)) ?? last;
    next?.focus({ preventScroll: isInSight(next) });
    return;
  }
  let index = place.stop + by;
  while (all[index] && isFolded(all[index])) index += by;
  (all[index] ?? last).focus();
}

function watchPlace() {
  history.scrollRestoration = "manual";
  main.addEventListener("focusin", ({ target }) => {
    if (target.matches(".stop")) place.stop = stops().indexOf(target);
  });
  addEventListener("pagehide", () => {
    leavePlace();
    store("sessionStorage", PLACES_KEY, places);
  });
}
