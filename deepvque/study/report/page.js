// Draws the parts, and connects the controls to them.
"use strict";

// Buttons of which one is pressed.
function buttonGroup(group, choose) {
  const press = (pressed) => {
    for (const button of group.children) button.setAttribute("aria-pressed", button === pressed);
    choose(pressed.value);
  };
  for (const button of group.children) button.addEventListener("click", () => press(button));
  press(group.firstElementChild);
}

function showMetric(metric) {
  chosen.metric = byId("metric").value = metric;
  const rules = where(study.rules, "metric", metric);
  if (!column(rules, "rule").includes(chosen.rule)) chosen.rule = "mean";
  byId("rule").replaceChildren(...rules.map(({ rule }) => new Option(rule, rule, false, rule === chosen.rule)));
  for (const name of document.querySelectorAll(".chosen-metric")) name.textContent = metric;
  for (const table of document.querySelectorAll("[data-metric]")) table.hidden = table.dataset.metric !== metric;
  const twins = rules.filter((row) => row.identical_to).map((row) => `${row.rule} and ${row.identical_to}`);
  byId("identical").textContent = twins.length ? `Identical on these data: ${twins.join("; ")}.` : "";
  drawSceneDots();
  drawHeatmap();
  drawVideos();
}

function showRule(metric, rule) {
  chosen.rule = rule;
  showMetric(metric);
  byId("videos").scrollIntoView();
}

addSceneLegend();
if (byId("protocols")) {
  const charts = metrics.map((metric) => addPanel(byId("tuning-charts"), metric));
  buttonGroup(byId("protocols"), (protocol) => drawTuning(charts, protocol));
}
const rankingCharts = metrics.map((metric) => addPanel(byId("ranking-charts"), metric));
metrics.forEach((metric, index) => drawRanking(rankingCharts[index], metric, showRule));
showMetric(chosen.metric);
buttonGroup(byId("shadings"), (shading) => {
  chosen.shading = shading;
  drawHeatmap();
});
byId("metric").addEventListener("change", (event) => showMetric(event.target.value));
byId("rule").addEventListener("change", (event) => {
  chosen.rule = event.target.value;
  drawVideos();
});
