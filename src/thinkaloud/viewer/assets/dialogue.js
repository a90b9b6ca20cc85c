// A text game or a chat, as one transcript of what was read, thought and done.

class DialoguePanel {
  transcript = new LongList(byId("turns"), 8);

  constructor(seek) {
    this.seek = seek;
  }

  load(details, outcome) {
    this.details = details;
    this.outcome = outcome;
    this.transcript.load(details.steps.length, (step) => this.#turn(step), this.seek);
  }

  show(step) {
    this.transcript.show(step);
  }

  #turn(step) {
    const { steps, labels, texts, readings, ending, isRecording, actionNames } = this.details;
    const shown = steps[step];
    const { advice, notes = {}, reward } = shown;
    const changing = Object.entries(texts).filter(([name]) => !isFixed(this.details, name));
    const read = ([name, spans]) => {
      const text = spanAt(spans, step)?.[2];
      const title = changing.length > 1 && words("h3", null, name);
      return text && html("div", { class: "read" }, title, folded(text, "text"));
    };
    const values = [
      ...readings.filter(([, each]) => step < each.length).map(([name, it]) => [name, it[step]]),
      ...Object.entries(notes),
      ...(reward ? [[isRecording ? "recorded reward" : "reward", reward]] : []),
    ];
    const marks = [markBadges(shown, "reasoning"), markBadges(shown, "action")];
    const verdicts = [verdictBadge(advice?.on_reasoning), verdictBadge(advice?.on_action)];
    const answer = (kind, title, of, other, ...more) =>
      of &&
      (of.thought || of.stack || of.action !== undefined) &&
      html(
        "div",
        { class: `answer ${kind}` },
        html("h3", {}, title && html("span", {}, title), more),
        reasoningParts(of),
        of.action !== undefined && actionPart(of, other),
        choices(of, actionNames),
      );
    return html(
      "li",
      {},
      html("span", { class: "label" }, labels[step]),
      html(
        "div",
        { class: "turn" },
        changing.map(read),
        html(
          "dl",
          { class: "chips" },
          markBadges(shown, "observation"),
          values.map((it) => chip(...it)),
        ),
        html(
          "div",
          { class: "answers" },
          answer("own", advice && "Agent", shown, advice, !isRecording && marks, verdicts),
          answer(
            "other",
            isRecording ? "Recorded" : "Teacher",
            advice,
            shown,
            isRecording && marks,
          ),
        ),
        ending && step === steps.length - 1 && endingPart(this.details, this.outcome),
      ),
    );
  }
}

/** Whether a text stays the same through an episode of several steps, or else is its title. */
function isFixed({ texts, titleField, steps }, name) {
  const [first, second] = texts[name];
  const stays = !second && first?.[0] === 0 && first[1] >= steps.length - 1;
  return stays && (name === titleField || first[1] > 1);
}
