// The report: every run and dataset on the page, side by side.

/** `browse(source, facet, value)` lists the episodes that a row of the report counts. */
function renderReport(sources, browse) {
  put(
    byId("report"),
    html("div", { class: "columns summaries" }, sources.map(summary)),
    section("Evaluation", sources.length > 1 && comparison(sources)),
    section("Causes of failure", causes(sources, browse)),
    section(
      "Learned program",
      columnsOf(sources, ({ program }) => program && html("pre", {}, program)),
    ),
    section("Learning curves", curves(sources)),
    section("Settings", settings(sources)),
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

function metricTexts({ value, interval, is_share: isShare }) {
  const text = isShare ? (share) => percent(share, 1) : figure;
  return [text(value), interval ? interval.map(text).join(" to ") : ""];
}

function summary(source) {
  const metric = (each) => {
    const [value, interval] = metricTexts(each);
    const shown = html("dd", {}, html("b", {}, value), html("small", {}, interval));
    return html("div", {}, html("dt", {}, each.name), shown);
  };
  return html(
    "section",
    { class: "card" },
    html("h3", {}, source.name),
    html("p", { class: "note" }, source.description),
    html("dl", { class: "metrics" }, source.metrics.map(metric)),
    html("p", { class: "note" }, source.measuredOn),
    notices(source.notices),
  );
}

function bar(index, share, interval) {
  const [low, high] = (interval ?? []).map((end) => percent(end, 2));
  return html(
    "div",
    { class: "bar", ...seriesColour(index) },
    html("div", { class: "amount", "--value": percent(share, 2) }),
    interval && html("div", { class: "whisker", "--low": low, "--high": high }),
  );
}

function comparison(sources) {
  const shares = sources.flatMap(({ name, metrics }, index) =>
    metrics
      .filter((each) => each.is_share && each.interval)
      .map((metric) => ({ name, index, metric })),
  );
  const row = ({ name, index, metric }) => {
    const [value, interval] = metricTexts(metric);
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
      html("button", { click: () => browse(source, facet, cause) }, cause),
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
      const series = sources.flatMap(({ curves: { [name]: curve } }, index) =>
        curve ? { index, xs: curve[clock], ys: curve.value } : [],
      );
      return lineChart(name.replace("/", " ").replaceAll("_", " "), series, clock);
    };
    put(charts, names.map(chart));
  };
  const clocks = ["frames", "update", "seconds"].map((clock) => html("option", {}, clock));
  const choice = html("select", { id: "clock-choice", change: () => draw(choice.value) }, clocks);
  const keys = sources.map(
    ({ name, curves }, index) =>
      Object.keys(curves).length > 0 && html("span", {}, seriesKey(index), name),
  );
  draw(choice.value);
  return [html("div", { class: "keys" }, keys, html("label", {}, "against ", choice)), charts];
}

function settings(sources) {
  const valuesOf = (name) => sources.map((source) => source.settings[name]);
  const differs = (name) =>
    unique(valuesOf(name).filter((value) => value !== undefined)).length > 1;
  const names = unique(sources.flatMap((source) => Object.keys(source.settings)));
  if (!names.length) return null;
  const row = (name) =>
    html(
      "tr",
      { class: differs(name) ? "differs" : null },
      html("th", {}, name, differs(name) && " ≠"),
      valuesOf(name).map((value) => html("td", {}, value ?? "–")),
    );
  const head = html(
    "tr",
    {},
    html("td"),
    sources.map(({ name }) => html("th", {}, name)),
  );
  const body = html("tbody", {}, names.sort((a, b) => differs(b) - differs(a)).map(row));
  const table = html("table", {}, sources.length > 1 && html("thead", {}, head), body);
  return html("div", { class: "settings" }, table);
}
