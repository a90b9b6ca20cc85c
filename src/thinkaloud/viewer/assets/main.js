// Wires the parts together.

const root = document.documentElement;
const sources = JSON.parse(byId("data").textContent);
const player = new Player(onStep);
const episodeList = new EpisodeList(openEpisode);
const address = new Address(goTo);
let source = null;
let wanted = null; // the number of the episode, which the page may not hold
let journeys = 0; // calls of `goTo` that are under way, whose halfway places aren't remembered

function place() {
  return {
    view: byId("report").hidden ? "" : "report",
    source: sources.indexOf(source),
    episode: wanted,
    step: player.step,
    search: byId("search").value,
    filter: byId("filter").value,
  };
}

function remember() {
  if (!journeys && !root.classList.contains("embedded")) address.keep(place());
}

function onStep() {
  episodeList.countMatches(player.step);
  const current = "#heading, #reasoning-panel, #notes, #readings, #turns [aria-current]";
  highlight(document.querySelectorAll(current), episodeList.query);
  remember();
}

function openEpisode(episode, step) {
  episodeList.mark(episode);
  byId("player").hidden = !episode;
  byId("no-episodes").hidden = Boolean(episode);
  if (episode) {
    wanted = episode.number;
    return player.open(episode, step);
  }
  player.pause();
  byId("no-episodes").textContent = source.episodes.length
    ? `Episode ${wanted} isn't among the ${source.episodes.length} on this page. ` +
      "A page that is written with a larger --episodes holds more."
    : "There are no episodes to play.";
  remember();
}

/** Show a place, as `place` and the address give it. */
async function goTo(destination) {
  journeys++;
  await showPlace(destination).finally(() => journeys--);
  remember();
}

async function showPlace({ view, source: index, episode, step, search = "", filter = "" }) {
  const chosen = sources[parseInt(index, 10)] ?? sources[0];
  if (chosen !== source) {
    source = chosen;
    const button = (each) =>
      html("button", { "aria-current": each === source, click: () => browse(each) }, each.name);
    const focused = byId("sources").contains(document.activeElement);
    put(byId("sources"), sources.map(button));
    if (focused) byId("sources").querySelector('[aria-current="true"]').focus();
    episodeList.load(source);
  }
  showView(view === "report" || !source.episodes.length ? "report" : "episodes");
  byId("search").value = search;
  byId("filter").value = filter;
  byId("filter").selectedIndex = Math.max(0, byId("filter").selectedIndex);
  if (!(await episodeList.narrow())) return;
  const first = episodeList.rows[0];
  wanted = episode ?? (first?.episode ?? source.episodes[0])?.number;
  const found = source.episodes.find(({ number }) => String(number) === String(wanted));
  const start = episode === undefined && first?.matches ? first.matches[0][0] : 0;
  await openEpisode(found, parseInt(step, 10) || start);
}

/** Runs play the same seeds, so keeping the episode's number shows another agent on one level. */
function browse(chosen, filter = "") {
  const kept = !filter && chosen.episodes.some(({ number }) => number === wanted);
  const search = filter ? "" : byId("search").value;
  goTo({ source: sources.indexOf(chosen), episode: kept ? wanted : undefined, search, filter });
}

function showView(chosen) {
  for (const view of ["episodes", "report"]) {
    byId(view).hidden = view !== chosen;
    byId(`tab-${view}`).setAttribute("aria-current", view === chosen);
  }
}

function switchView(chosen) {
  showView(chosen);
  if (byId("player").hidden || !player.details) remember();
  else player.seek(player.step);
}

async function narrow() {
  if (!(await episodeList.narrow())) return;
  episodeList.settle();
  if (player.loaded === player.episode) onStep();
}

function switchTheme() {
  const preferred = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  root.dataset.theme = (root.dataset.theme ?? preferred) === "dark" ? "light" : "dark";
}

const toMatch = (direction) => episodeList.toMatch(direction, player.step);

/** Up and down move through the transcript if it has the focus, and else through the episodes. */
function moveInList(target, rows) {
  const { transcript } = player.reader;
  (transcript.element.contains(target) ? transcript : episodeList).move(rows);
}

const PAGE_KEYS = { t: switchTheme, "?": () => byId("keys").showModal() };
const PLAYER_KEYS = {
  " ": () => player.toggle(),
  ArrowLeft: ({ shiftKey }) => player.move(shiftKey ? -10 : -1),
  ArrowRight: ({ shiftKey }) => player.move(shiftKey ? 10 : 1),
  ArrowUp: ({ target }) => moveInList(target, -1),
  ArrowDown: ({ target }) => moveInList(target, 1),
  Home: () => player.seek(0),
  End: () => player.seek(player.last),
  "[": () => player.toSegment(-1),
  "]": () => player.toSegment(1),
  d: () => player.toDisagreement(-1),
  n: () => player.toDisagreement(player.step),
  m: () => toMatch(1),
  M: () => toMatch(-1),
  "+": () => player.timeline.zoom(2),
  "=": () => player.timeline.zoom(2),
  "-": () => player.timeline.zoom(1 / 2),
  "/": () => byId("search").select(),
};

function onKey(event) {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (byId("keys").open) return;
  if (target === byId("search")) {
    if (key === "Enter") toMatch(event.shiftKey ? -1 : 1);
    else if (key === "Escape") target.blur();
    else return;
    return event.preventDefault();
  }
  if (target.matches("select") && [" ", "ArrowUp", "ArrowDown"].includes(key)) return;
  // Pressing the current episode's button would do nothing, so there the space bar plays.
  if (key === " " && target.matches("button:not(#list [aria-current])")) return;
  if (key === "Enter" && target.matches("li")) return target.click();
  const playable = player.details && !byId("episodes").hidden && !byId("player").hidden;
  const action = PAGE_KEYS[key] ?? (playable && PLAYER_KEYS[key]);
  if (!action) return;
  event.preventDefault();
  action(event);
}

addEventListener("keydown", onKey);
byId("search").addEventListener("input", narrow);
byId("filter").addEventListener("change", narrow);
const BUTTONS = {
  theme: switchTheme,
  "show-keys": PAGE_KEYS["?"],
  "tab-episodes": () => switchView("episodes"),
  "tab-report": () => switchView("report"),
  "previous-match": () => toMatch(-1),
  "next-match": () => toMatch(1),
  list: () => scrollTo({ top: 0 }), // on a narrow screen it lies beneath the player
};
for (const [id, action] of Object.entries(BUTTONS)) byId(id).addEventListener("click", action);

renderReport(sources, browse);
address.read();
