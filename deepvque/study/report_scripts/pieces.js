"use strict";

// The study's data, and what the reader has chosen to see.

const { study, described, level, challengers, outlines } = page.data;

const distinct = (values) => [...new Set(values)];
const column = (rows, key) => rows.map((row) => row[key]);
const where = (rows, key, value) => rows.filter((row) => row[key] === value);
const figure = (value) => (value === null ? "undefined" : value.toFixed(3));
const signed = (value) => (value === null ? "undefined" : `${value < 0 ? "−" : "+"}${Math.abs(value).toFixed(3)}`);
const withInterval = (format, value, low, high) => format(value) + (low === null ? "" : ` [${format(low)}, ${format(high)}]`);
const brief = (value) => value.toPrecision(5);
const fisherZ = (srcc) =>
  srcc === null || srcc === undefined ? null : Math.atanh(Math.max(-0.999, Math.min(srcc, 0.999)));

const metrics = column(study.metrics, "metric");
const scenes = distinct(column(study.videos, "scene"));
let chosen; // the view in the address; its scene and video are "" for none

// The best first, and the undefined last.
function ranked(metric) {
  const key = (row) => row.srcc_weighted ?? row.srcc_equal ?? -2;
  return where(study.rules, "metric", metric).sort((a, b) => key(b) - key(a));
}

// The pieces that the charts of several parts are made of.

const [BLUE, ORANGE, GREEN] = page.colours;
const GREY = "var(--muted)";

const MEAN_LINE = { color: GREY, dash: "dash", width: 1.5 };
const MEAN_KEY = { text: "the mean", ...MEAN_LINE };
const WINNER_KEY = { text: "beats the mean", color: ORANGE, symbol: "circle" };
const verdictColours = (rows) => rows.map((row) => (row.p_adjusted !== null && row.p_adjusted <= level ? ORANGE : BLUE));

function rangeOf(values) {
  const known = values.filter((value) => value !== null && value !== undefined).sort((a, b) => a - b);
  if (!known.length) return [0, 1];
  const margin = (known.at(-1) - known[0]) * 0.05 || 0.05;
  return [known[0] - margin, known.at(-1) + margin];
}

function verticalLine(x, line) {
  return x === null || x === undefined
    ? []
    : [{ type: "line", x0: x, x1: x, yref: "paper", y0: 0, y1: 1, line, layer: "below" }];
}

// The layout of a chart with a row for each rule. Rows are numbers, so that dots can sit between them.
function rowsLayout(names, title, range, { mean, rowHeight = 22 }) {
  return {
    height: 60 + rowHeight * names.length,
    margin: { l: 10, r: 10, t: 8, b: 10 },
    xaxis: { title: { text: title }, range },
    yaxis: { tickvals: [...names.keys()], ticktext: names, range: [names.length - 0.5, -0.5], fixedrange: true },
    shapes: verticalLine(mean, MEAN_LINE),
  };
}

// Good rules crowd near an SROCC of 1, so they are drawn in Fisher's z, with ticks that say the SROCC.
function stretchedTicks(chart, [low, high]) {
  const gap = ((high - low) * 38) / Math.max(chart.clientWidth - 210, 100);
  const ticks = [];
  for (const srcc of [
    0.999, 0.995, 0.99, 0.98, 0.97, 0.95, 0.9, 0.85, 0.8, 0.7, 0.6, 0.5, 0.4, 0.2, 0, -0.5, -0.8, -0.95,
  ]) {
    if (fisherZ(srcc) < high && (!ticks.length || fisherZ(ticks.at(-1)) - fisherZ(srcc) > gap)) ticks.push(srcc);
  }
  return { tickvals: ticks.map(fisherZ), ticktext: ticks.map(String), tickangle: 0 };
}

function dots(x, marker, more = {}) {
  return { x, y: [...x.keys()], mode: "markers", marker: { size: 9, ...marker }, ...more };
}

function bars(centres, lows, highs) {
  return {
    array: centres.map((centre, at) => (highs[at] ?? centre) - centre),
    arrayminus: centres.map((centre, at) => centre - (lows[at] ?? centre)),
    color: "var(--edge)",
    width: 0,
  };
}

function addFiguresAtRight(layout, texts, width) {
  const atRight = { xref: "paper", x: 1, xanchor: "left", showarrow: false, font: { color: GREY, size: 11 } };
  layout.margin.r = width;
  layout.savedMargin = { r: width };
  layout.annotations = texts.map((text, y) => ({ ...atRight, y, text }));
}
