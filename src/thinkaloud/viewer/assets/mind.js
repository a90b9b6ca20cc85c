// The reasoning, the teacher's beside it, and the action.

const MOST_CHOICES = 12;

class Mind {
  constructor(seek) {
    this.seek = seek;
  }

  load(reel, outcome) {
    this.reel = reel;
    this.outcome = outcome;
    const passage = ([start, , text], index) => {
      const [intention, plan] = splitThought(text);
      const known = index > 0 && intention === splitThought(reel.passages[index - 1][2])[0];
      const words = html("span", {}, !known && intention && html("b", {}, intention), plan);
      return html("li", { click: () => this.seek(start) }, html("span", {}, start), words);
    };
    put(byId("passages"), reel.passages.map(passage));
    byId("own").hidden = byId("transcript").hidden = !reel.passages.length;
    byId("teacher").hidden = !reel.moments.some((moment) => moment.advice);
    byId("reasoning-title").textContent = reel.usesStacks ? "Call stack" : "Thought";
  }

  show(step) {
    const { moments, passages, usesStacks, adviceUsesStacks } = this.reel;
    const moment = moments[step];
    const { mark, confidence, advice, reward, blocked } = moment;
    const over = moment.action === undefined;
    const absent = over ? "The episode is over." : "No reasoning at this step.";
    put(byId("reasoning"), reasoningParts(moment.reasoning, usesStacks, absent));
    const sureness = confidence === undefined ? "" : `, ${percent(confidence)} sure`;
    setBadge(byId("mark"), mark, mark && mark + sureness);

    put(byId("advice"), reasoningParts(advice?.reasoning, adviceUsesStacks, "Nothing to add."));
    const comparable = advice && (moment.reasoning || adviceUsesStacks);
    if (advice?.disagreement) setBadge(byId("verdict"), "disagreement", `≠ ${advice.disagreement}`);
    else setBadge(byId("verdict"), "agrees", comparable ? "= agrees" : "");

    const ending = `${OUTCOME_SIGNS[this.outcome]} ${this.reel.ending}`;
    const instead = advice?.action && advice.action !== moment.action;
    put(
      byId("action"),
      over ? html("span", { class: this.outcome }, ending) : moment.action,
      blocked && html("small", { class: "blocked" }, `blocked: ${blocked}`),
      instead && html("small", {}, `the teacher's: ${advice.action}`),
    );
    byId("action-title").textContent = over ? "Outcome" : "Action";
    byId("reward").textContent = reward ? `reward ${figure(reward)}` : "";
    put(byId("probabilities"), this.#choices(moment));

    const current = passages.findIndex(([start, stop]) => start <= step && step < stop);
    markCurrent(byId("passages"), byId("passages").children[current]);
  }

  /** The likeliest actions, in their usual order. */
  #choices({ probabilities = [], action }) {
    const named = [...probabilities.entries()].slice(0, this.reel.actionNames.length);
    const likeliest = named.sort((a, b) => b[1] - a[1]).slice(0, MOST_CHOICES);
    return likeliest
      .sort((a, b) => a[0] - b[0])
      .map(([index, share]) => {
        const name = this.reel.actionNames[index];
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
