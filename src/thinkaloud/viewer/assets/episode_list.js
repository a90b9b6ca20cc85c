// The list of episodes, with its filter and search.

// A filter's group -> an episode's values in it
const FACETS = {
  Outcome: ({ outcome, score }) => (score ? [] : [outcome]),
  "Recorded outcome": ({ outcome, score }) => (score ? [outcome] : []),
  "Cause of failure": ({ cause }) => (cause ? [cause] : []),
  Contains: ({ marks }) => marks,
};

/** [value, the episodes that have it], commonest first. */
function countBy(episodes, facet) {
  const groups = Map.groupBy(episodes.flatMap(FACETS[facet]), (value) => value);
  return [...groups].map(([value, all]) => [value, all.length]).sort((a, b) => b[1] - a[1]);
}

const filterKey = (facet, value) => `${facet}:${value}`;

class EpisodeList {
  rows = [];
  query = "";

  /** `open` takes an episode, and the step to show. */
  constructor(open) {
    this.open = open;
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
  }

  /** List what the filter and the search let through. False if a later call took over. */
  async narrow() {
    const [query, filter] = [fold(byId("search").value.trim()), byId("filter").value];
    const passes = (episode) =>
      Object.entries(FACETS).some(([facet, values]) =>
        values(episode).some((value) => filterKey(facet, value) === filter),
      );
    const row = async (episode) => ({
      episode,
      matches: query && (await matchesIn(episode, query)),
    });
    const pending = Promise.all(this.episodes.filter((it) => !filter || passes(it)).map(row));
    this.pending = pending;
    const rows = await pending;
    if (this.pending !== pending) return false;
    this.query = query;
    this.rows = rows.filter(({ matches }) => !query || matches.length);
    for (const each of this.rows) each.button = this.#button(each);
    put(
      byId("list"),
      this.rows.map(({ button }) => html("li", {}, button)),
    );
    byId("count").textContent = `${this.rows.length} of ${this.episodes.length}`;
    byId("matches").hidden = !query;
    this.mark(this.current);
    return true;
  }

  mark(episode) {
    this.current = episode;
    markCurrent(byId("list"), this.#row?.button);
  }

  /** Open the current episode at its first match or, if it is no longer listed, the first that is. */
  settle() {
    const row = this.#row ?? this.rows[0];
    if (row && (row !== this.#row || row.matches)) this.#openRow(row);
  }

  move(places) {
    const row = this.rows[this.rows.indexOf(this.#row) + places];
    if (row) this.#openRow(row);
  }

  /** The next or the previous match, in this episode and then round the others. */
  toMatch(direction, step) {
    if (!this.query || !this.rows.length) return;
    const inOrder = ({ matches }) => (direction > 0 ? matches : matches.toReversed());
    const here = this.#row && inOrder(this.#row).find(([at]) => (at - step) * direction > 0);
    const next = this.rows.at((this.rows.indexOf(this.#row) + direction) % this.rows.length);
    if (here) this.open(this.current, here[0]);
    else this.open(next.episode, inOrder(next)[0][0]);
  }

  countMatches(step) {
    const matches = this.#row?.matches || [];
    const at = matches.findIndex(([start]) => start === step);
    const total = `${matches.length} ${matches.length === 1 ? "match" : "matches"}`;
    byId("match-count").textContent = `${at < 0 ? "" : `${at + 1} of `}${total} here`;
  }

  get #row() {
    return this.rows.find(({ episode }) => episode === this.current);
  }

  #openRow({ episode, matches }) {
    this.open(episode, matches ? matches[0][0] : 0);
  }

  #button(row) {
    const { number, id, title, outcome, steps, cause, reward, score, agrees, marks } = row.episode;
    const verdict =
      score ?? cause ?? (outcome === "unknown" ? reward && `reward ${reward}` : outcome);
    const details = [title && `#${id ?? number}`, plural(steps, "step"), verdict];
    let [kind, sign] = [outcome, OUTCOME_SIGNS[outcome]];
    if (score) [kind, sign] = agrees ? ["agrees", "="] : ["unknown", OUTCOME_SIGNS.unknown];
    if (score && marks.includes("disagreement")) [kind, sign] = ["disagreement", "≠"];
    return html(
      "button",
      { tabindex: -1, click: () => this.#openRow(row) },
      html("span", { class: kind, "aria-hidden": true }, sign),
      words("span", "title", title || `Episode ${id ?? number}`),
      html("small", {}, details.filter(Boolean).join(" · ")),
      row.matches && words("small", "found", snippet(row.matches[0][1], this.query)),
    );
  }
}
