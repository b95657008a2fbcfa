// The pieces that the charts of several parts are made of.
"use strict";

const [BLUE, ORANGE, GREEN] = page.colours;
const GREY = "#586474";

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
    showlegend: false,
    margin: { l: 10, r: 10, t: 20, b: 10 },
    xaxis: { title: { text: title }, range },
    yaxis: { tickvals: [...names.keys()], ticktext: names, range: [names.length - 0.5, -0.5], fixedrange: true },
    shapes: verticalLine(mean, { color: GREY, dash: "dash", width: 1.5 }),
  };
}

// Good rules crowd near an SRCC of 1, so they are drawn in Fisher's z, with ticks that say the SRCC.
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
  return { x, y: [...x.keys()], mode: "markers", marker: { size: 9, ...marker }, hoverinfo: "text", ...more };
}

// Adds a titled chart to a grid, and returns the element to draw in.
function addPanel(grid, title) {
  const chart = page.element("div", { class: "chart" });
  grid.append(page.element("div", {}, page.element("h3", { title }, title), chart));
  return chart;
}
