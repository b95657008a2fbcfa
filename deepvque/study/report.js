"use strict";

// Draws the parts, and connects the controls to them.

const rulesOf = (metric) => column(where(study.rules, "metric", metric), "rule");
const BUTTON_GROUPS = { protocols: "protocol", shadings: "shading" };
const buttonsIn = (id) => [...(byId(id)?.children ?? [])];

function show(view, changed) {
  chosen = { ...view, rule: rulesOf(view.metric).includes(view.rule) ? view.rule : "mean" };
  const options = { metric: metrics, rule: rulesOf(chosen.metric), scene: [["", "All scenes"], ...scenes] };
  for (const [name, own] of Object.entries(options)) page.fillSelect(byId(name), own, chosen[name]);
  for (const [id, name] of Object.entries({ ...BUTTON_GROUPS, "scene-legend": "scene" })) {
    for (const button of buttonsIn(id)) button.setAttribute("aria-pressed", button.value === chosen[name]);
  }
  for (const name of document.querySelectorAll(".chosen-metric")) name.textContent = chosen.metric;
  const twins = where(study.rules, "metric", chosen.metric)
    .filter((row) => row.identical_to)
    .map((row) => `${row.rule} and ${row.identical_to}`);
  byId("identical").textContent = twins.length ? `Identical on these data: ${twins.join("; ")}.` : "";
  if (changed("protocol")) drawTuning(tuningCharts, chosen.protocol);
  if (changed("metric", "scene")) drawSceneDots();
  if (changed("metric", "shading")) fillSceneTable();
  if (changed("metric", "rule", "scene", "video")) drawVideos();
}

function chooseInVideos(change) {
  choose(change);
  page.goTo(byId(change.video ? "traces" : "videos"));
}

const panels = (id, names) => names.map((metric) => page.addPanel(byId(id), metric));
const challenged = metrics.filter((metric) => challengers[metric].length);
panels("gain-charts", challenged).forEach((chart, index) => drawGains(chart, challenged[index]));
panels("ranking-charts", metrics).forEach((chart, index) => drawRanking(chart, metrics[index]));
const tuningCharts = byId("protocols") ? panels("tuning-charts", metrics) : [];
if (tuningCharts.length) page.showKey(byId("tuning-key"), TUNING_KEY);
if (challenged.length) page.showKey(byId("gain-key"), GAIN_KEY);
page.showKey(byId("ranking-key"), RANKING_KEY);
addSceneLegend();
byId("scene-table").parentElement.after(page.saveButtons(sceneTableFigure));

const choose = page.view(
  {
    metric: metrics,
    rule: distinct(["mean", ...column(study.rules, "rule")]),
    scene: ["", ...scenes],
    video: ["", ...column(study.videos, "video")],
    protocol: column(buttonsIn("protocols"), "value"),
    shading: column(buttonsIn("shadings"), "value"),
  },
  show,
);
// Whoever is sent the address of a scene should not have to look for it.
if (chosen.scene && performance.getEntriesByType("navigation")[0]?.type === "navigate") page.goTo(byId(chosen.video ? "traces" : "videos"));
for (const name of ["metric", "rule"]) byId(name).addEventListener("change", (event) => choose({ [name]: event.target.value }));
byId("scene").addEventListener("change", (event) => choose({ scene: event.target.value, video: "" }));
for (const [id, name] of Object.entries(BUTTON_GROUPS)) {
  for (const button of buttonsIn(id)) button.addEventListener("click", () => choose({ [name]: button.value }));
}
