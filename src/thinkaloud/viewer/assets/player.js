// Plays one episode, and keeps the world, the reasoning and the timeline on the same step.

class Player {
  step = 0;
  #timer = null;

  /** `onRest` is called whenever the player comes to rest on a step. */
  constructor(onRest) {
    this.onRest = onRest;
    const seek = (step) => this.seek(step);
    this.world = new WorldPanel();
    this.reasoning = new ReasoningPanel(seek);
    this.timeline = new TimelinePanel(seek);
    const buttons = {
      back: () => this.move(-1),
      play: () => this.toggle(),
      forward: () => this.move(1),
      disagreement: () => this.toDisagreement(-1),
      "zoom-in": () => this.timeline.zoom(2),
      "zoom-out": () => this.timeline.zoom(1 / 2),
    };
    for (const [id, action] of Object.entries(buttons)) byId(id).addEventListener("click", action);
    byId("scrubber").addEventListener("input", ({ target }) => seek(target.valueAsNumber));
  }

  async open(episode, step = 0) {
    this.#pause();
    this.episode = episode;
    const details = await inflate(episode.details);
    if (this.episode !== episode) return; // another was chosen meanwhile
    this.details = details;
    this.last = details.steps.length - 1;
    put(byId("facts"), facts(episode));
    put(byId("episode-notices"), notices(details.notices));
    byId("scrubber").max = this.last;
    // As wide as it will get, or the scrubber would shift under the pointer.
    byId("clock").style.width = `${7 + 2 * String(this.last).length}ch`;
    byId("disagreement").hidden = !details.tracks.Teacher;
    byId("disagreement").disabled = !details.disagreements.length;
    this.world.load(details);
    this.reasoning.load(details, episode.outcome);
    this.timeline.load(details);
    this.seek(step);
  }

  seek(step) {
    this.#pause();
    this.#show(step);
    this.onRest();
  }

  move(steps) {
    this.seek(this.step + steps);
  }

  toSegment(direction) {
    const starts = this.details.segments.map(([start]) => start);
    if (direction > 0) this.seek(starts.find((start) => start > this.step) ?? this.last);
    else this.seek(starts.findLast((start) => start < this.step) ?? 0);
  }

  toDisagreement(after) {
    const next = this.details.disagreements.find(([start]) => start > after);
    if (next) this.seek(next[0]);
  }

  toggle() {
    if (this.#timer !== null) return this.seek(this.step);
    if (this.step === this.last) this.#show(0);
    byId("play").setAttribute("aria-pressed", "true");
    this.#playOn();
  }

  #playOn() {
    this.#timer = setTimeout(
      () => {
        if (this.step + 1 >= this.last) return this.seek(this.last);
        this.#show(this.step + 1);
        this.#playOn();
      },
      1000 / byId("speed").value,
    );
  }

  #pause() {
    clearTimeout(this.#timer);
    this.#timer = null;
    byId("play").setAttribute("aria-pressed", "false");
  }

  #show(step) {
    this.step = clamp(step, 0, this.last);
    byId("scrubber").value = this.step;
    byId("clock").textContent = `step ${this.step} / ${this.last}`;
    const [first, ...others] = Object.entries(this.details.steps[this.step].texts);
    put(
      byId("texts"),
      first && html("h1", { title: first[0] }, first[1]),
      others.map(([name, text]) => html("p", {}, `${name}: ${text}`)),
    );
    for (const part of [this.world, this.reasoning, this.timeline]) part.show(this.step);
  }
}

function facts({ number, id, seed, outcome, cause }) {
  const verdict = `${OUTCOME_SIGNS[outcome]} ${outcome}${cause ? `: ${cause}` : ""}`;
  return [
    outcome !== "unknown" && html("span", { class: `badge ${outcome}` }, verdict),
    html("span", { class: "number" }, `Episode ${number}`),
    id && html("span", {}, `id ${id}`),
    seed && html("span", {}, `seed ${seed}`),
  ];
}

function inflate(base64) {
  const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
  return new Response(
    new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate")),
  ).json();
}
