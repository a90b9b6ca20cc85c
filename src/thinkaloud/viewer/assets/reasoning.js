// The reasoning, the teacher's beside it, and the action.

const MOST_CHOICES = 12;

class ReasoningPanel {
  constructor(seek) {
    this.seek = seek;
  }

  load(details, outcome) {
    this.details = details;
    this.outcome = outcome;
    const segment = ([start, , text], index) => {
      const [intention, plan] = splitThought(text);
      const known = index > 0 && intention === splitThought(details.segments[index - 1][2])[0];
      const words = html("span", {}, !known && intention && html("b", {}, intention), plan);
      return html("li", { click: () => this.seek(start) }, html("span", {}, start), words);
    };
    put(byId("segments"), details.segments.map(segment));
    byId("own").hidden = byId("transcript").hidden = !details.segments.length;
    byId("teacher").hidden = !details.steps.some((shown) => shown.advice);
    byId("reasoning-title").textContent = details.usesStacks ? "Call stack" : "Thought";
  }

  show(step) {
    const { steps, segments, usesStacks, adviceUsesStacks } = this.details;
    const shown = steps[step];
    const { mark, confidence, advice, reward, blocked } = shown;
    const over = shown.action === undefined;
    const absent = over ? "The episode is over." : "No reasoning at this step.";
    put(byId("reasoning"), reasoningParts(shown.reasoning, usesStacks, absent));
    const certainty = confidence === undefined ? "" : `, ${percent(confidence)} sure`;
    const ofReasoning = mark && mark !== "blocked"; // it is the action that is blocked
    setBadge(byId("mark"), mark, ofReasoning ? mark + certainty : "");

    put(byId("advice"), reasoningParts(advice?.reasoning, adviceUsesStacks, "Nothing to add."));
    const comparable = advice && (shown.reasoning || adviceUsesStacks);
    if (advice?.disagreement) setBadge(byId("verdict"), "disagreement", `≠ ${advice.disagreement}`);
    else setBadge(byId("verdict"), "agrees", comparable ? "= agrees" : "");

    const ending = `${OUTCOME_SIGNS[this.outcome]} ${this.details.ending}`;
    const instead = advice?.action && advice.action !== shown.action;
    put(
      byId("action"),
      over ? html("span", { class: this.outcome }, ending) : shown.action,
      blocked && html("small", { class: "blocked" }, `${blocked} was blocked`),
      instead && html("small", {}, `the teacher's: ${advice.action}`),
    );
    byId("action-title").textContent = over ? "Outcome" : "Action";
    byId("reward").textContent = reward ? `reward ${figure(reward)}` : "";
    put(byId("probabilities"), this.#choices(shown));

    const current = segments.findIndex(([start, stop]) => start <= step && step < stop);
    markCurrent(byId("segments"), byId("segments").children[current]);
  }

  /** The likeliest actions, in their usual order. */
  #choices({ probabilities = [], action }) {
    const named = [...probabilities.entries()].slice(0, this.details.actionNames.length);
    const likeliest = named.sort((a, b) => b[1] - a[1]).slice(0, MOST_CHOICES);
    return likeliest
      .sort((a, b) => a[0] - b[0])
      .map(([index, share]) => {
        const name = this.details.actionNames[index];
        return html(
          "li",
          { class: name === action ? "chosen" : null, title: `${name}: ${percent(share, 1)}` },
          html("span", { class: "share", "--share": percent(share, 1) }, percent(share)),
          html("span", {}, name),
        );
      });
  }
}

/** The intention with its colon, if there is one, and the plan. */
const splitThought = (text) => text.match(/^(.*: )(.+)$/s)?.slice(1) ?? ["", text];

/** The text as it is, in parts that can be set apart: calls, or an intention and a plan. */
function reasoningParts(text, isStack, absent) {
  if (!text) return html("span", { class: "absent" }, absent);
  if (isStack) return text.split(/(?<=> )/).map((call) => html("span", { class: "call" }, call));
  const [intention, plan] = splitThought(text);
  return [intention && html("span", { class: "intention" }, intention), plan];
}
