// Line charts. Each run has a dash pattern as well as a colour.

const SERIES_COLOURS = ["accent", "orange", "good", "bad", "purple", "muted"];
const SERIES_DASHES = ["none", "7 4", "2 3", "10 3 2 3", "14 4"];
const PLOT = { width: 360, height: 180, left: 44, right: 352, top: 10, bottom: 158 };
const MOST_DOTS = 30;

const seriesColour = (index) => ({
  "--series": `var(--${SERIES_COLOURS[index % SERIES_COLOURS.length]})`,
});

const seriesLine = (index, points) =>
  svg("polyline", {
    class: "line",
    points: points.join(" "),
    "stroke-dasharray": SERIES_DASHES[index % SERIES_DASHES.length],
    ...seriesColour(index),
  });

const seriesKey = (index) =>
  svg(
    "svg",
    { class: "key" },
    seriesLine(index, [
      [0, 5],
      [26, 5],
    ]),
  );

/** Round values that enclose a range. */
function ticks(low, high) {
  if (low === high) [low, high] = extent([0, low || 1]);
  const rough = (high - low) / 4;
  const power = 10 ** Math.floor(Math.log10(rough));
  const gap = power * [1, 2, 2.5, 5, 10].find((multiple) => multiple * power >= rough * 0.999);
  const [first, last] = [Math.floor(low / gap), Math.ceil(high / gap - 1e-9)];
  return Array.from({ length: last - first + 1 }, (_, index) => (first + index) * gap);
}

function axis(values, from, to) {
  const marks = ticks(...extent(values));
  const [low, high] = extent(marks);
  return { marks, at: (value) => from + ((value - low) / (high - low)) * (to - from) };
}

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const figure = (value) =>
  value && Math.abs(value) < 1e-4 ? value.toExponential(1) : String(Number(value.toPrecision(5)));
const tickText = (value) => (Math.abs(value) >= 1000 ? compact.format(value) : figure(value));

/** `series` holds {name, index, xs, ys} for each run. Beneath, each has its point nearest the pointer. */
function lineChart(title, series, clock) {
  const { width, height, left, right, top, bottom } = PLOT;
  const x = axis([0, ...series.flatMap(({ xs }) => xs)], left, right);
  const y = axis(
    series.flatMap(({ ys }) => ys),
    bottom,
    top,
  );
  const readout = html("ul", { class: "readout" });
  const cursor = svg("line", { class: "cursor", y1: top, y2: bottom });

  function read(position) {
    const row = ({ name, index, xs, ys }) => {
      const distances = xs.map((value) => Math.abs(x.at(value) - position));
      const at = distances.indexOf(Math.min(...distances));
      const where = html("small", {}, `${clock} ${xs[at].toLocaleString("en")}`);
      return html(
        "li",
        {},
        seriesKey(index),
        words("span", null, name),
        html("b", {}, figure(ys[at])),
        where,
      );
    };
    put(readout, series.map(row));
    const visibility = position < right ? "visible" : "hidden";
    fill(cursor, { x1: position, x2: position, visibility }, []);
  }

  function follow({ currentTarget, clientX }) {
    const box = currentTarget.getBoundingClientRect();
    read(clamp(((clientX - box.left) / box.width) * width, left, right));
  }

  const plot = svg(
    "svg",
    {
      viewBox: `0 0 ${width} ${height}`,
      role: "img",
      "aria-label": title,
      pointerdown: follow,
      pointermove: follow,
      pointerleave: ({ pointerType }) => pointerType === "mouse" && read(right),
    },
    y.marks.map((mark) => [
      svg("line", { class: "grid", x1: left, x2: right, y1: y.at(mark), y2: y.at(mark) }),
      svg("text", { x: left - 6, y: y.at(mark) + 4, "text-anchor": "end" }, tickText(mark)),
    ]),
    x.marks.map((mark) =>
      svg("text", { x: x.at(mark), y: bottom + 16, "text-anchor": "middle" }, tickText(mark)),
    ),
    series.map(({ index, xs, ys }) => {
      const points = xs.map((value, at) => [x.at(value), y.at(ys[at])]);
      const dot = ([cx, cy]) =>
        svg("circle", { class: "dot", cx, cy, r: 2.5, ...seriesColour(index) });
      return [seriesLine(index, points), points.length <= MOST_DOTS && points.map(dot)];
    }),
    cursor,
  );
  read(right);
  return html("figure", { class: "chart" }, html("h3", {}, title), plot, readout);
}
