// The cards beside the world: the reasoning, the teacher's or the recording's, and the action.

class ReasoningPanel {
  transcript = new LongList(byId("segments"), 8);

  constructor(seek) {
    this.seek = seek;
  }

  load(details, outcome) {
    this.details = details;
    this.outcome = outcome;
    const { steps, segments, labels, isRecording } = details;
    const segment = (index) => {
      const [start, , text] = segments[index];
      const [intention, plan] = splitThought(text);
      const known = index > 0 && intention === splitThought(segments[index - 1][2])[0];
      const shown = words("span", null, !known && intention && html("b", {}, intention), plan);
      return html("li", {}, html("span", {}, labels[start]), shown);
    };
    this.transcript.load(segments.length, segment, (index) => this.seek(segments[index][0]));
    byId("own").hidden = byId("transcript").hidden = !segments.length;
    byId("teacher").hidden = !steps.some(({ advice }) => advice?.thought || advice?.stack);
    const kinds = [
      steps.some(({ thought }) => thought) && "thought",
      steps.some(({ stack }) => stack) && "call stack",
    ];
    const owner = isRecording ? "The agent's " : "";
    byId("reasoning-title").textContent = owner + kinds.filter(Boolean).join(" and ");
    byId("teacher-title").textContent = isRecording ? "Recorded" : "Teacher";
  }

  show(step) {
    const { steps, segments, ending, isRecording, actionNames, actionValues } = this.details;
    const shown = steps[step];
    const { advice = {}, reward } = shown;
    const over = shown.action === undefined;
    const reasoning = (of, absent) =>
      of.thought || of.stack ? reasoningParts(of) : html("p", { class: "absent" }, absent);
    // Beside a recording, the marks are of its labels and not of the agent's reasoning.
    const marks = markBadges(shown, "reasoning");
    put(byId("reasoning"), reasoning(shown, over ? "The episode is over." : "None at this step."));
    put(byId("mark"), !isRecording && marks);
    put(byId("advice"), reasoning(advice, "None at this step."));
    put(byId("verdict"), isRecording && marks, verdictBadge(advice.on_reasoning));

    // A continuous action is read from its plots, beside the recorded one.
    const plotted = actionValues.length > 0;
    const differs =
      !(plotted && isRecording) && advice.action !== undefined && advice.action !== shown.action;
    const whose = isRecording ? "recorded" : "the teacher's";
    byId("action-title").textContent = over
      ? "Outcome"
      : `${isRecording ? "The agent's " : ""}action`;
    put(
      byId("action-verdict"),
      reward && html("small", {}, `${isRecording ? "recorded " : ""}reward ${reward}`),
      markBadges(shown, "action"),
      verdictBadge(advice.on_action),
    );
    put(
      byId("action"),
      !over && !plotted && actionPart(shown, advice),
      differs && html("div", { class: "instead" }, `${whose}: `, actionPart(advice, shown)),
      ending && step === steps.length - 1 && endingPart(this.details, this.outcome),
    );
    put(byId("probabilities"), choices(shown, actionNames));
    this.transcript.show(begunBy(segments, step) - 1, !spanAt(segments, step));
  }
}
