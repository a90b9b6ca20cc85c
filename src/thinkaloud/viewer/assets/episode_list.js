// The list of episodes, with its filter and search.

// A filter's group -> an episode's values in it
const FACETS = {
  Outcome: (episode) => [episode.outcome],
  "Cause of failure": (episode) => (episode.cause ? [episode.cause] : []),
  Contains: (episode) => episode.marks,
};

/** [value, the episodes that have it], commonest first. */
function countBy(episodes, facet) {
  const counts = new Map();
  for (const value of episodes.flatMap(FACETS[facet]))
    counts.set(value, (counts.get(value) ?? 0) + 1);
  return [...counts].sort((a, b) => b[1] - a[1]);
}

const filterKey = (facet, value) => JSON.stringify([facet, value]);

class EpisodeList {
  /** `open` takes an episode, and the step at which the search found something, if it did. */
  constructor(open) {
    this.open = open;
    byId("search").addEventListener("input", () => this.#narrow());
    byId("filter").addEventListener("change", () => this.#narrow());
  }

  load(source) {
    this.episodes = source.episodes;
    const groups = Object.keys(FACETS).map((facet) => {
      const option = ([value, count]) =>
        html("option", { value: filterKey(facet, value) }, `${value} (${count})`);
      const options = countBy(this.episodes, facet).map(option);
      return options.length > 0 && html("optgroup", { label: facet }, options);
    });
    put(byId("filter"), html("option", { value: "" }, "All episodes"), groups);
    put(byId("source-notices"), notices(source.notices));
    this.#list();
  }

  filterBy(facet, value) {
    byId("search").value = "";
    byId("filter").value = filterKey(facet, value);
    this.#narrow();
  }

  mark(episode) {
    this.current = episode;
    markCurrent(byId("list"), this.rows.find((row) => row.episode === episode)?.button);
  }

  move(places) {
    const row = this.rows[this.rows.findIndex(({ episode }) => episode === this.current) + places];
    if (row) this.open(row.episode, row.found?.[1]);
  }

  #narrow() {
    this.#list();
    const row = this.rows.find(({ episode }) => episode === this.current) ?? this.rows[0];
    if (row && (row.episode !== this.current || row.found)) this.open(row.episode, row.found?.[1]);
  }

  #list() {
    const query = byId("search").value.trim().toLowerCase();
    const [facet, value] = JSON.parse(byId("filter").value || "[]");
    const matches = (text) => text?.toLowerCase().includes(query);
    this.rows = [];
    for (const episode of this.episodes) {
      if (facet && !FACETS[facet](episode).includes(value)) continue;
      const found = query ? episode.reasoning.find(([text]) => matches(text)) : undefined;
      if (found || matches(episode.title) || matches(episode.id)) {
        this.rows.push({ episode, found, button: this.#button(episode, found) });
      }
    }
    put(
      byId("list"),
      this.rows.map(({ button }) => html("li", {}, button)),
    );
    byId("count").textContent = `${this.rows.length} of ${this.episodes.length}`;
    this.mark(this.current);
  }

  #button(episode, found) {
    const { number, id, title, outcome, steps, cause, reward } = episode;
    const earned = reward && `reward ${figure(reward)}`;
    const verdict = cause ?? (outcome === "unknown" ? earned : outcome);
    const details = [title && `#${number}`, plural(steps, "step"), verdict];
    return html(
      "button",
      { click: () => this.open(episode, found?.[1]) },
      html("span", { class: outcome, "aria-hidden": true }, OUTCOME_SIGNS[outcome]),
      html("span", { class: "title" }, title || `Episode ${id ?? number}`),
      html("small", {}, details.filter(Boolean).join(" · ")),
      found && html("small", { class: "found" }, found[0]),
    );
  }
}
