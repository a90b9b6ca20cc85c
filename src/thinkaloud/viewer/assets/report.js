// The report: every run and dataset on the page, side by side.

/** `browse(source, filter)` lists the episodes that a row of the report counts. */
function renderReport(sources, browse) {
  put(
    byId("report"),
    html("div", { class: "columns summaries" }, sources.map(summary)),
    section("Evaluation", sources.length > 1 && comparison(sources)),
    section("Paired differences", differences(sources)),
    section("Causes of failure", causes(sources, browse)),
    section(
      "Learned program",
      columnsOf(sources, ({ program }) => program && html("pre", {}, program)),
    ),
    section("Learning curves", curves(sources)),
    section("Settings", settings(sources.filter(({ isRun }) => isRun))),
    section("Datasets", settings(sources.filter(({ isRun }) => !isRun))),
  );
}

const section = (title, body) =>
  body && html("section", { class: "card" }, html("h2", {}, title), body);

/** A column for each source that has something to show. */
function columnsOf(sources, render) {
  const columns = sources.flatMap((source, index) => {
    const body = render(source, index);
    return body ? html("div", {}, sources.length > 1 && html("h3", {}, source.name), body) : [];
  });
  return columns.length > 0 && html("div", { class: "columns" }, columns);
}

/** Their texts come ready-made, as `eval` prints them. */
function measureList(measures) {
  const measure = ({ name, texts: [value, interval], note }) =>
    html(
      "div",
      {},
      html("dt", {}, name),
      html("dd", {}, html("b", {}, value), html("small", {}, interval)),
      note && html("dd", { class: "note" }, note.replaceAll("; ", "\n")),
    );
  return html("dl", { class: "metrics" }, measures.map(measure));
}

const note = (text) => text && html("p", { class: "note" }, text);

const summary = ({ name, description, measures, measuredOn, remarks, notices: texts }) =>
  html(
    "section",
    { class: "card" },
    html("h3", {}, name),
    note(description),
    measureList(measures),
    note(measuredOn && `On ${measuredOn}, with 95% intervals.`),
    remarks.map(note),
    notices(texts),
  );

function differences(sources) {
  const column = ({ name, paired }) =>
    html(
      "div",
      {},
      html("h3", {}, `${name} minus ${paired.against}`),
      measureList(paired.measures),
    );
  const columns = sources.filter(({ paired }) => paired?.measures.length).map(column);
  const explained = note("On the same episodes, with 95% intervals.");
  return columns.length > 0 && [html("div", { class: "columns paired" }, columns), explained];
}

function bar(index, share, interval) {
  const along = (value) => percent(clamp(value, 0, 1), 2); // explained variance can be negative
  const [low, high] = (interval ?? []).map(along);
  return html(
    "div",
    { class: "bar", ...seriesColour(index) },
    html("div", { class: "amount", "--value": along(share) }),
    interval && html("div", { class: "whisker", "--low": low, "--high": high }),
  );
}

function comparison(sources) {
  const shares = sources.flatMap(({ name, measures }, index) =>
    measures
      .filter((each) => each.form === "%" && each.interval)
      .map((metric) => ({ name, index, metric })),
  );
  const row = ({ name, index, metric }) => {
    const [value, interval] = metric.texts;
    return [
      html("span", {}, name),
      bar(index, metric.value, metric.interval),
      html("span", {}, html("b", {}, value), " ", html("small", {}, interval)),
    ];
  };
  const groups = unique(shares.map(({ metric }) => metric.name)).map((title) => {
    const rows = shares.filter(({ metric }) => metric.name === title).map(row);
    return html("div", {}, html("h3", {}, title), html("div", { class: "bars" }, rows));
  });
  return groups.length > 0 && html("div", { class: "columns" }, groups);
}

function causes(sources, browse) {
  const facet = "Cause of failure";
  const counts = sources.map((source) => countBy(source.episodes, facet));
  const most = Math.max(...counts.map((each) => each.reduce((sum, [, count]) => sum + count, 0)));
  return columnsOf(sources, (source, index) => {
    const rows = counts[index].map(([cause, count]) => [
      html("button", { click: () => browse(source, filterKey(facet, cause)) }, cause),
      bar(index, count / most),
      html("span", {}, plural(count, "episode")),
    ]);
    return rows.length > 0 && html("div", { class: "bars" }, rows);
  });
}

function curves(sources) {
  const rank = (name) => (name.startsWith("validation/") ? 0 : name === "train/loss" ? 1 : 2);
  const names = unique(sources.flatMap((source) => Object.keys(source.curves)));
  if (!names.length) return null;
  names.sort((a, b) => rank(a) - rank(b));
  const charts = html("div", { class: "columns charts" });
  const draw = (clock) => {
    const chart = (name) => {
      const series = sources.flatMap(({ name: run, curves: { [name]: curve } }, index) =>
        curve ? { name: run, index, xs: curve[clock], ys: curve.value } : [],
      );
      return lineChart(name.replace("/", " ").replaceAll("_", " "), series, clock);
    };
    put(charts, names.map(chart));
  };
  const clocks = ["frames", "update", "seconds"].map((clock) => html("option", {}, clock));
  const choice = html("select", { id: "clock-choice", change: () => draw(choice.value) }, clocks);
  draw(choice.value);
  return [html("label", { class: "against" }, "against ", choice), charts];
}

const unbroken = (text) => text.split(/( )/).map((it) => (it === " " ? it : html("span", {}, it)));

function settings(sources) {
  const valuesOf = (name) => sources.map((source) => source.settings[name]);
  const differs = (name) => unique(valuesOf(name)).length > 1;
  const names = unique(sources.flatMap((source) => Object.keys(source.settings)));
  if (!names.length) return null;
  const row = (name) =>
    html(
      "tr",
      { class: differs(name) ? "differs" : null },
      html("th", {}, name, differs(name) && " ≠"),
      valuesOf(name).map((value) => words("td", null, unbroken(value ?? "–"))),
    );
  const head = html(
    "tr",
    {},
    html("td"),
    sources.map(({ name }) => html("th", {}, name)),
  );
  const body = html("tbody", {}, names.sort((a, b) => differs(b) - differs(a)).map(row));
  const table = html("table", {}, sources.length > 1 && html("thead", {}, head), body);
  return html("div", { class: "settings", "--sources": sources.length }, table);
}
