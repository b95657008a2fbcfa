"use strict";

const { source, metrics, higher_is_better, encodes, curves, hull, names, savings } = page.data;
const chart = byId("chart");
const HEIGHT = 440;
const NUMBER_ROOM = 18; // in pixels
const SYMBOLS = ["circle", "square", "triangle-up", "diamond"];
const DASHES = ["solid", "dash", "dot", "dashdot"];
const ONLY_IN_THE_TABLE = ["MB", "Hull", "Worst frame", "Frames", "Meaning"]; // a longer tip would cover the chart
const HULL = { color: "var(--line)", dash: "solid", width: 12 };
const [groups, shapes] = ["group", "shape"].map((name) => [...new Set(curves.map((curve) => curve[name]))]);

// Colours tell groups apart and lines their sizes; with one group, colours do that too.
function lookOf({ group, shape }, number) {
  const size = shapes.indexOf(shape) % SYMBOLS.length;
  const { color } = page.mark(groups.length > 1 ? groups.indexOf(group) : number);
  return { text: `${group} ${shape}`, color, symbol: SYMBOLS[size], dash: DASHES[size] };
}

function pointsOf(numbers, metric) {
  const points = numbers.map((number) => encodes[number].points[metric]);
  return { x: points.map(([bitrate]) => bitrate / 1000), y: points.map(([, value]) => value) };
}

function tipOf(number) {
  const told = Object.entries(encodes[number].cells).filter(([heading]) => !ONLY_IN_THE_TABLE.includes(heading));
  return [names[number], ...told.map(([heading, cell]) => `${heading}: ${cell}`)].join("\n");
}

// Each point's row in the table. Points that lie together share one label, from left to right.
function numberLabels(numbers, metric) {
  const { x, y } = pointsOf(numbers, metric);
  const inPixels = (values, length) => values.map((value) => (length * value) / (Math.max(...values) - Math.min(...values) || 1));
  const [across, up] = [inPixels(x.map(Math.log), 0.75 * chart.clientWidth), inPixels(y, 0.75 * HEIGHT)];
  const labels = [];
  numbers.forEach((number, at) => {
    const near = labels.find(
      (label) => Math.abs(across[label.at] - across[at]) < NUMBER_ROOM * label.rows.length && Math.abs(up[label.at] - up[at]) < NUMBER_ROOM,
    );
    if (near) near.rows.push(number + 1);
    else labels.push({ at, rows: [number + 1] });
  });
  const text = labels.map(({ rows }) => rows.join(", "));
  const place = { x: labels.map(({ at }) => x[at]), y: labels.map(({ at }) => y[at]) };
  return { ...place, text, mode: "markers+text", marker: { size: 6, opacity: 0 }, textposition: "bottom right", cliponaxis: false };
}

function bitrateTicks(rates) {
  const [least, most] = [Math.min(...rates), Math.max(...rates)];
  if (most < 3 * least) return {};
  const steps = most > 8 * least ? [1, 2, 5] : [1, 1.5, 2, 3, 5, 7];
  const tickvals = [0.1, 1, 10, 100, 1e3, 1e4, 1e5, 1e6].flatMap((decade) => steps.map((step) => +(step * decade).toPrecision(2)));
  return { tickvals, ticktext: tickvals.map((value) => value.toLocaleString("en")) };
}

function show({ metric }) {
  page.fillSelect(byId("metric"), metrics, metric);
  const key = curves.map(lookOf);
  const traces = curves.map((curve, number) => {
    const { color, symbol, dash } = key[number];
    const look = { mode: "lines+markers", line: { color, dash }, marker: { color, symbol, size: 9 } };
    return { ...pointsOf(curve.encodes, metric), ...look, tips: curve.encodes.map(tipOf) };
  });
  if (metric === "score" && curves.length > 1) {
    traces.unshift({ ...pointsOf(hull, metric), mode: "lines", line: HULL });
    key.push({ text: "convex hull", ...HULL, color: "var(--edge)" });
  }
  page.showKey(byId("key"), [...key, { text: "Numbers are rows of the table below." }]);
  const bitrateOf = (number) => encodes[number].points?.score[0];
  const plotted = [...encodes.keys()].filter(bitrateOf).sort((a, b) => bitrateOf(a) - bitrateOf(b));
  const layout = {
    height: HEIGHT,
    xaxis: { title: { text: "Video bitrate (kb/s)" }, type: "log", ...bitrateTicks(pointsOf(plotted, metric).x) },
    yaxis: { title: { text: metric === "score" ? `Score (${higher_is_better ? "higher" : "lower"} is better)` : metric } },
  };
  page.plot(chart, [...traces, numberLabels(plotted, metric)], layout, {
    title: `${metric === "score" ? "Score" : metric} against bitrate for ${source}`,
    key: [...key, ...[...savings[metric], ...names].map((text) => ({ text }))],
  });
}

const choose = page.view({ metric: metrics }, show);
byId("metric").addEventListener("change", (event) => choose({ metric: event.target.value }));
