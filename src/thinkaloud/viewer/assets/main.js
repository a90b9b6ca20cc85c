// Wires the parts together, and keeps the place in the address so that it can be linked to.

const root = document.documentElement;
const sources = JSON.parse(byId("data").textContent);
const player = new Player(remember);
const episodeList = new EpisodeList(openEpisode);
let source = null;

function openEpisode(episode, step) {
  episodeList.mark(episode);
  player.open(episode, step);
}

/** Runs play the same seeds, so keeping the episode's number shows another agent on one level. */
function openSource(chosen, number = player.episode?.number, step = 0) {
  source = chosen;
  const button = (each) =>
    html("button", { "aria-current": each === source, click: () => browse(each) }, each.name);
  put(byId("sources"), sources.map(button));
  episodeList.load(source);
  const episode = source.episodes.find((each) => each.number === number) ?? source.episodes[0];
  byId("player").hidden = !episode;
  byId("no-episodes").hidden = Boolean(episode);
  if (episode) openEpisode(episode, step);
}

function browse(chosen, facet, value) {
  showView("episodes");
  openSource(chosen);
  if (facet) episodeList.filterBy(facet, value);
}

function showView(chosen) {
  for (const view of ["episodes", "report"]) {
    byId(view).hidden = view !== chosen;
    byId(`tab-${view}`).setAttribute("aria-current", view === chosen);
  }
  if (player.details) player.seek(player.step);
}

function remember() {
  if (root.classList.contains("embedded")) return;
  const place = {
    source: sources.indexOf(source),
    episode: player.episode.number,
    step: player.step,
  };
  const address = new URLSearchParams(byId("report").hidden ? place : { view: "report", ...place });
  // Browsers limit how often the address may change, and scrubbing would pass the limit.
  clearTimeout(remember.timer);
  remember.timer = setTimeout(() => history.replaceState(null, "", `#${address}`), 200);
}

function followAddress() {
  const address = new URLSearchParams(location.hash.slice(1));
  const number = (name) => parseInt(address.get(name), 10) || 0;
  const chosen = sources[number("source")] ?? sources[0];
  showView(address.get("view") === "report" || !chosen.episodes.length ? "report" : "episodes");
  openSource(chosen, number("episode"), number("step"));
}

function switchTheme() {
  const preferred = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  root.dataset.theme = (root.dataset.theme ?? preferred) === "dark" ? "light" : "dark";
}

const PAGE_KEYS = { t: switchTheme, "?": () => byId("keys").showModal() };
const PLAYER_KEYS = {
  " ": () => player.toggle(),
  ArrowLeft: ({ shiftKey }) => player.move(shiftKey ? -10 : -1),
  ArrowRight: ({ shiftKey }) => player.move(shiftKey ? 10 : 1),
  ArrowUp: () => episodeList.move(-1),
  ArrowDown: () => episodeList.move(1),
  Home: () => player.seek(0),
  End: () => player.seek(player.last),
  "[": () => player.toSegment(-1),
  "]": () => player.toSegment(1),
  d: () => player.toDisagreement(-1),
  n: () => player.toDisagreement(player.step),
  "+": () => player.timeline.zoom(2),
  "=": () => player.timeline.zoom(2),
  "-": () => player.timeline.zoom(1 / 2),
  "/": () => byId("search").focus(),
};

function onKey(event) {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || byId("keys").open) return;
  if (target === byId("search")) {
    if (key === "Enter") target.blur();
    return;
  }
  if (target.matches("select") && [" ", "ArrowUp", "ArrowDown"].includes(key)) return;
  const playable = player.details && !byId("episodes").hidden && !byId("player").hidden;
  const action = PAGE_KEYS[key] ?? (playable && PLAYER_KEYS[key]);
  if (!action) return;
  event.preventDefault();
  action(event);
}

addEventListener("keydown", onKey);
addEventListener("hashchange", followAddress);
byId("theme").addEventListener("click", switchTheme);
byId("show-keys").addEventListener("click", PAGE_KEYS["?"]);
byId("tab-episodes").addEventListener("click", () => showView("episodes"));
byId("tab-report").addEventListener("click", () => showView("report"));
// On a narrow screen the list lies beneath the player.
byId("list").addEventListener("click", () => scrollTo({ top: 0 }));

renderReport(sources, browse);
followAddress();
