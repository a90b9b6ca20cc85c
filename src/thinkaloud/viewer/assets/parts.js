// The parts of a step, as the cards and the dialogue both show them.

const MOST_CHOICES = 12;
const LONGEST_UNFOLDED = 480; // characters
const LONGEST_COMMAND = 80; // a longer action is prose, and isn't bold
// A mark -> what it is about, and its meaning
const MARKS = {
  noise: ["reasoning", "noise: a random thought and move"],
  detour: ["reasoning", "detour: a wrong thought, on purpose"],
  inferred: ["reasoning", "inferred label"],
  given: ["reasoning", "a given thought"],
  refused: ["reasoning", "a given thought that the agent refused"],
  halted: ["reasoning", "halted by the guard"],
  blocked: ["action", "an act blocked by the guard"],
  unfamiliar: ["observation", "an input unlike the training data"],
  missing: ["observation", "a missing reading, held from the step before"],
};

const markBadges = ({ marks = {} }, subject) =>
  Object.entries(marks)
    .filter(([kind]) => MARKS[kind][0] === subject)
    .map(([kind, text]) => {
      const shown = badge(kind, kind, text && [": ", words("bdi", null, text)]);
      shown.title = MARKS[kind][1];
      return shown;
    });

const verdictBadge = (verdict) =>
  verdict && badge(verdict[0] ? "agrees" : "disagreement", verdict[0] ? "= " : "≠ ", verdict[1]);

/** The intention with its colon, if there is one, and the plan. */
const splitThought = (text) => text.match(/^(.*: )(.+)$/s)?.slice(1) ?? ["", text];

/** The thought as an intention and a plan, and the stack as calls. */
function reasoningParts({ thought, stack }) {
  const [intention, plan] = splitThought(thought ?? "");
  const calls = stack?.split(/(?<=> )/).map((call) => html("span", { class: "call" }, call));
  return [
    thought && words("p", "thought", intention && words("span", "intention", intention), plan),
    stack && words("p", "stack", calls),
  ];
}

/** A tool call is its name above its arguments. Those that `other` gives otherwise stand out. */
function actionPart({ action, call }, other) {
  if (!call)
    return folded(action || "(empty)", action.length > LONGEST_COMMAND ? "act" : "act short");
  const [name, pairs] = call;
  const theirs = other?.call?.[0] === name && new Map(other.call[1]);
  const row = ([key, value]) =>
    html(
      "div",
      { class: theirs && theirs.get(key) !== value ? "differs" : null },
      html("dt", {}, key),
      html("dd", {}, value),
    );
  return html("div", { class: "tool-call" }, html("b", {}, name), html("dl", {}, pairs.map(row)));
}

/** A text whole, or its first lines and a button for the rest. */
function folded(text, kind) {
  const paragraph = words("p", `${kind} ${/^\s*[[{]/.test(text) ? "data" : ""}`, text);
  if (text.length <= LONGEST_UNFOLDED) return paragraph;
  const whole = html("div", { class: "folded" }, paragraph);
  const click = (event) => {
    event.stopPropagation();
    whole.classList.toggle("folded");
  };
  const labels = [`Show all ${plural(text.length, "character")}`, "Show less"];
  whole.append(
    html(
      "button",
      { class: "unfold", click },
      labels.map((it) => html("span", {}, it)),
    ),
  );
  return whole;
}

const chip = (name, value) =>
  html("div", { class: "chip" }, words("dt", null, name), words("dd", null, value));

/** The likeliest actions, in their usual order. */
function choices({ probabilities = [], action }, names) {
  const named = [...probabilities.entries()].slice(0, names.length);
  const likeliest = named.sort((a, b) => b[1] - a[1]).slice(0, MOST_CHOICES);
  const choice = ([index, share]) =>
    html(
      "li",
      {
        class: names[index] === action ? "chosen" : null,
        title: `${names[index]}: ${percent(share, 1)}`,
      },
      html("span", { class: "share", "--share": percent(share, 1) }, percent(share)),
      words("span", null, names[index]),
    );
  const shown = likeliest.sort((a, b) => a[0] - b[0]).map(choice);
  return shown.length > 0 && html("ul", { class: "choices" }, shown);
}

/** Beside a recording, the outcome isn't the agent's, so it gets no colour. */
const endingPart = ({ ending, isRecording }, outcome) =>
  isRecording
    ? html("p", { class: "ending unknown" }, ending)
    : html("p", { class: `ending ${outcome}` }, `${OUTCOME_SIGNS[outcome]} ${ending}`);
