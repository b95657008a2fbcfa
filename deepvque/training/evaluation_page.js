"use strict";

const { scale, metrics, rows } = page.data;
const videos = rows.map(([file, distortion, human, scores]) => ({ file, distortion: distortion || "unlabelled", human, scores }));
const distortions = [...new Set(videos.map((video) => video.distortion))].sort();
const ofType = (distortion) => videos.filter((video) => video.distortion === distortion);
const types = distortions.map((distortion, index) => ({ text: `${distortion} (${ofType(distortion).length})`, ...page.mark(index) }));
const LOGISTIC = { color: "var(--ink)", dash: "solid" };
const MOST_TYPES_IN_AN_OPEN_KEY = 12;

// Beside a chosen type, the others are a grey backdrop.
function dots(column, index, isBackdrop, size) {
  const own = ofType(distortions[index]);
  const brief = (value) => +value.toPrecision(4);
  const tip = (video) => `${video.file}\n${video.distortion}: ${brief(video.scores[column])}, rated ${brief(video.human)}`;
  return {
    mode: "markers",
    x: own.map((video) => video.scores[column]),
    y: own.map((video) => video.human),
    tips: isBackdrop ? undefined : own.map(tip),
    marker: isBackdrop ? { size: 4, color: "var(--edge)" } : { size, opacity: 0.8, ...page.mark(index) },
  };
}

function show({ distortion }) {
  const options = types.map(({ text }, index) => [distortions[index], text]);
  page.fillSelect(byId("distortion"), [["", "All types"], ...options], distortion);
  const isBackdrop = (index) => Boolean(distortion) && distortions[index] !== distortion;
  const order = [...distortions.keys()].sort((a, b) => isBackdrop(b) - isBackdrop(a));
  const key = types.filter((_, index) => types.length > 1 && !isBackdrop(index));
  if (distortion) key.push({ text: "other types", color: "var(--edge)", symbol: "circle" });
  page.showKey(byId("key"), key);
  metrics.forEach((metric, column) => {
    const srocc = (distortion ? metric.by_type[distortion] : metric.srocc)?.toFixed(3);
    const agreement = srocc ? `SROCC ${srocc}` : "no SROCC";
    charts[column].previousElementSibling.textContent = `${agreement}${distortion && ` for ${distortion}`}`;
    const traces = order.map((index) => dots(column, index, isBackdrop(index), distortion ? 9 : 6));
    if (metric.curve) traces.push({ ...metric.curve, mode: "lines", line: LOGISTIC });
    const across = `${page.label(metric.name)}${metric.higher_is_better ? "" : " (lower is better)"}`;
    const layout = { xaxis: { title: { text: across } }, yaxis: { title: { text: page.label(scale) } } };
    const title = `${scale} against ${metric.name}${distortion && ` for ${distortion}`}, ${agreement}`;
    page.plot(charts[column], traces, layout, { title, key: metric.curve ? [...key, { text: "fitted logistic", ...LOGISTIC }] : key });
  });
}

const charts = metrics.map(({ name }) => page.addPanel(byId("scatter"), name, page.element("p", { class: "note" })));
byId("types").hidden = types.length < 2;
byId("key").parentElement.open = types.length <= MOST_TYPES_IN_AN_OPEN_KEY;
const choose = page.view({ distortion: ["", ...distortions] }, show);
byId("distortion").addEventListener("change", (event) => choose({ distortion: event.target.value }));
