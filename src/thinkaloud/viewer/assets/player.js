// Plays one episode, and keeps the world, the reasoning and the timeline on the same step.

const LONGEST_HEADING = 300; // characters

class Player {
  step = 0;
  #frame = null;

  /** `onShow` is called whenever the player shows a step. */
  constructor(onShow) {
    this.onShow = onShow;
    const seek = (step) => this.seek(step);
    this.world = new WorldPanel();
    this.reasoning = new ReasoningPanel(seek);
    this.dialogue = new DialoguePanel(seek);
    this.timeline = new TimelinePanel(seek);
    const buttons = {
      back: () => this.move(-1),
      play: () => this.toggle(),
      forward: () => this.move(1),
      disagreement: () => this.toDisagreement(-1),
      "next-disagreement": () => this.toDisagreement(this.step),
      "zoom-in": () => this.timeline.zoom(2),
      "zoom-out": () => this.timeline.zoom(1 / 2),
    };
    for (const [id, action] of Object.entries(buttons)) byId(id).addEventListener("click", action);
    byId("scrubber").addEventListener("input", ({ target }) => seek(target.valueAsNumber));
  }

  async open(episode, step = 0) {
    this.pause();
    this.episode = episode;
    this.step = step;
    if (this.loaded !== episode) {
      const parts = [episode.details, episode.pictures].map((part) => part && inflate(part));
      const [details, pictures] = await Promise.all(parts);
      if (this.episode !== episode) return; // another was chosen meanwhile
      this.#load(episode, details, pictures);
    }
    this.seek(this.step);
  }

  #load(episode, details, pictures) {
    const { steps, labels, isDialogue, tracks, disagreements } = details;
    Object.assign(this, { loaded: episode, details, last: steps.length - 1, heading: null });
    put(byId("facts"), facts(episode, details.facts));
    put(byId("episode-notices"), notices(details.notices));
    byId("scrubber").max = this.last;
    // As wide as it will get, or the scrubber would shift under the pointer.
    byId("clock").style.minWidth = `${7 + 2 * Math.max(...labels.map(({ length }) => length))}ch`;
    byId("disagreements").hidden = !tracks.some(({ bars }) => bars);
    byId("disagreement").disabled = byId("next-disagreement").disabled = !disagreements.length;
    byId("zoom").hidden = !tracks.length && !Object.keys(details.marks).length;
    byId("dialogue").hidden = !isDialogue;
    byId("world-panel").hidden = byId("reasoning-panel").hidden = isDialogue;
    this.reader = isDialogue ? this.dialogue : this.reasoning;
    this.panels = [!isDialogue && this.world, this.timeline, this.reader].filter(Boolean);
    if (!isDialogue) this.world.load(details, pictures);
    this.reader.load(details, episode.outcome);
    this.timeline.load(details);
  }

  seek(step) {
    this.pause();
    this.#show(step);
  }

  move(steps) {
    this.seek(this.step + steps);
  }

  toSegment(direction) {
    const { segments } = this.details;
    if (direction > 0) this.seek(segments[begunBy(segments, this.step)]?.[0] ?? this.last);
    else this.seek(segments[begunBy(segments, this.step - 1) - 1]?.[0] ?? 0);
  }

  toDisagreement(after) {
    const { disagreements } = this.details;
    const next = disagreements[begunBy(disagreements, after)];
    if (next) this.seek(next[0]);
  }

  /** It goes by the clock, so a slow screen skips steps and keeps the pace. */
  toggle() {
    if (this.#frame !== null) return this.pause();
    if (this.step === this.last) this.#show(0);
    byId("play").setAttribute("aria-pressed", "true");
    let [position, before] = [this.step, performance.now()];
    const advance = (now) => {
      // A hidden tab draws no frames, and should go on from where it was.
      position += clamp((now - before) / 1000, 0, 0.5) * byId("speed").value;
      before = now;
      if (position >= this.last) return this.seek(this.last);
      if (Math.floor(position) !== this.step) this.#show(Math.floor(position));
      this.#frame = requestAnimationFrame(advance);
    };
    this.#frame = requestAnimationFrame(advance);
  }

  pause() {
    cancelAnimationFrame(this.#frame);
    this.#frame = null;
    byId("play").setAttribute("aria-pressed", "false");
  }

  #show(step) {
    const { labels } = this.details;
    this.step = clamp(step, 0, this.last);
    byId("scrubber").value = this.step;
    byId("clock").textContent = `step ${labels[this.step]} / ${labels.at(-1)}`;
    this.#showTexts();
    for (const panel of this.panels) panel.show(this.step);
    this.onShow();
  }

  /** Above a dialogue, only the texts that aren't part of it. */
  #showTexts() {
    const { texts, titleField, isDialogue } = this.details;
    const names = Object.keys(texts).filter((name) => !isDialogue || isFixed(this.details, name));
    const shown = names.map((name) => spanAt(texts[name], isDialogue ? 0 : this.step)?.[2] ?? "");
    if (this.heading && shown.every((text, at) => text === this.heading[at])) return;
    this.heading = shown;
    const isTitle = (name, at) => name === titleField && shown[at].length <= LONGEST_HEADING;
    const other = (name, at) =>
      !isTitle(name, at) &&
      html("div", { class: "named" }, words("b", null, name), folded(shown[at], "text"));
    const title = (name, at) =>
      isTitle(name, at) && html("h1", { title: name, dir: "auto" }, shown[at]);
    const opening =
      this.episode.title && !names.includes(titleField) && words("h1", null, this.episode.title);
    put(byId("texts"), opening, names.map(title), names.map(other));
  }
}

/** Beside a recording, the agent's own score comes first, and the outcome isn't its doing. */
function facts({ number, id, seed, outcome, cause, score }, notes) {
  const verdict = `${OUTCOME_SIGNS[outcome]} ${outcome}${cause ? `: ${cause}` : ""}`;
  const known = outcome !== "unknown";
  return [
    score && badge("score", `Agent: ${score}`),
    known && (score ? html("span", {}, `recorded outcome: ${outcome}`) : badge(outcome, verdict)),
    html("span", { class: "number" }, "Episode ", html("bdi", {}, id ?? number)),
    id && id !== String(number) && html("span", { class: "number" }, `number ${number}`),
    seed && html("span", {}, `seed ${seed}`),
    Object.entries(notes).map(([name, text]) =>
      html("span", {}, `${name}: `, html("bdi", {}, text)),
    ),
  ];
}
