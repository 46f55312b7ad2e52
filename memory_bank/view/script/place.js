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
  if (place.open) main.querySelectorAll("details").forEach((fold, index) => (fold.open = place.open[index]));
  if (takeFocus) (stops()[place.stop] ?? main).focus({ preventScroll: true });
  const firstMatch = currentRoute().id && main.querySelector("mark");
  if (place.scroll === undefined && firstMatch) firstMatch.scrollIntoView({ block: "center" });
  else scrollTo(0, place.scroll ?? 0);
}

// From the last stop that had the focus, even if a button has had it since.
function move(by) {
  const all = stops();
  let index = (place.stop ?? -1) + by;
  while (all[index]?.matches("details:not([open]) > :not(summary) .stop")) index += by;
  (all[index] ?? all[place.stop ?? 0])?.focus();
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
