// Part 1: each rule at its defaults, and tuned.
"use strict";

function drawTuning(charts, protocol) {
  for (const part of document.querySelectorAll("[data-protocol]")) part.hidden = part.dataset.protocol !== protocol;
  const untuned = (metric, rule) => where(where(study.rules, "metric", metric), "rule", rule)[0].srcc_weighted;
  const rows =
    protocol === "one"
      ? study.tuning.map((row) => ({ ...row, before: row.srcc_default, after: row.srcc_held_out, mean: row.srcc_mean }))
      : study.leave_one_scene_out.map((row) => ({
          ...row,
          before: untuned(row.metric, row.rule),
          after: row.srcc_weighted,
          mean: untuned(row.metric, "mean"),
        }));
  metrics.forEach((metric, index) => {
    const own = where(rows, "metric", metric);
    const hovertext = own.map(
      (row) => `${row.rule}<br>default ${figure(row.before)}<br>${described[row.setting]}: ${figure(row.after)}`,
    );
    const links = {
      x: own.flatMap((row) => [row.before, row.after, null]),
      y: own.flatMap((_, at) => [at, at, null]),
      mode: "lines",
      line: { color: "#aab3c0", width: 2 },
      hoverinfo: "skip",
    };
    const before = dots(column(own, "before"), { symbol: "circle-open", color: GREY, size: 12 }, { hovertext });
    const after = dots(column(own, "after"), { color: BLUE }, { hovertext });
    const range = rangeOf(own.flatMap((row) => [row.before, row.after, row.mean]));
    const title = protocol === "one" ? "held-out SRCC" : "SRCC within scenes";
    page.plot(charts[index], [links, before, after], rowsLayout(column(own, "rule"), title, range, own[0]));
  });
}
