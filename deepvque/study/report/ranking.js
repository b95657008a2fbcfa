// Part 2: the rules in order.
"use strict";

async function drawRanking(chart, metric, chooseRule) {
  const ceiling = fisherZ(study.noise_ceiling?.srcc_weighted);
  const keys = ["srcc_weighted", "srcc_equal", "srcc_low", "srcc_high"];
  const range = rangeOf([ceiling, ...keys.flatMap((key) => column(study.rules, key).map(fisherZ))]);
  const rows = ranked(metric);
  const [centres, equals, lows, highs] = keys.map((key) => column(rows, key).map(fisherZ));
  const weighted = dots(
    centres,
    { color: rows.map((row) => (row.p_adjusted <= level ? ORANGE : BLUE)) },
    {
      hovertext: rows.map(
        (row) => `${row.rule}<br>weighted ${figure(row.srcc_weighted)}<br>equal ${figure(row.srcc_equal)}`,
      ),
      error_x: {
        array: centres.map((centre, at) => (highs[at] ?? centre) - centre),
        arrayminus: centres.map((centre, at) => centre - (lows[at] ?? centre)),
        color: "#8fb9d6",
        width: 0,
      },
    },
  );
  const equal = dots(equals, { symbol: "diamond-open", color: GREY, size: 11 }, { hoverinfo: "skip" });
  const layout = rowsLayout(column(rows, "rule"), "SRCC within scenes", range, {
    mean: centres[column(rows, "rule").indexOf("mean")],
  });
  Object.assign(layout.xaxis, stretchedTicks(chart, range));
  layout.margin.r = 44;
  const atRight = { xref: "paper", x: 1, xanchor: "left", showarrow: false, font: { color: GREY } };
  layout.annotations = rows.map((row, y) => ({ ...atRight, y, text: row.srcc_weighted?.toFixed(3) ?? "–" }));
  layout.shapes.push(...verticalLine(ceiling, { color: GREEN, width: 1.5 }));
  await page.plot(chart, [weighted, equal], { ...layout, hovermode: "y", dragmode: false }, { displayModeBar: false });
  // Plotly reports clicks on marks only. Here the whole row counts, with its label.
  chart.addEventListener("click", (event) => {
    const area = chart.querySelector(".nsewdrag").getBoundingClientRect();
    const row = rows[Math.floor(((event.clientY - area.top) / area.height) * rows.length)];
    if (row) chooseRule(metric, row.rule);
  });
}
