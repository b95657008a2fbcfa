"use strict";

const { trace, moments } = page.data;
const [chart, stage, viewport, wipe] = ["chart", "stage", "viewport", "wipe"].map(byId);
const momentButtons = [...document.querySelectorAll("#moments button")];
const zoomButtons = [...document.querySelectorAll("#zoom button")];
const zooms = zoomButtons.map((button) => Number(button.value)); // screen pixels for each of the video; 0 fits it all
const state = { moment: 0, zoom: 0, map: true };

function drawChart() {
  const [blue, orange] = page.colours;
  const line = {
    x: trace.time,
    y: trace.score,
    customdata: trace.frame,
    mode: trace.time.length > 1 ? "lines" : "markers",
    line: { color: blue, width: 1.5 },
    hovertemplate: "%{y:.1f} at frame %{customdata}<extra></extra>",
  };
  const marks = (indices, color) => ({
    x: indices.map((index) => moments[index].peak.time),
    y: indices.map((index) => moments[index].score),
    text: indices.map((index) => String(index + 1)),
    mode: "markers+text",
    cliponaxis: false,
    textfont: { color: "white" },
    marker: { size: 20, color },
    hovertemplate: "Region %{text}<extra></extra>",
  });
  // Where marks would cover each other, the chosen region's is drawn, or else the worst one's.
  const room = ((trace.time.at(-1) - trace.time[0]) * 28) / chart.clientWidth;
  const marked = moments.length ? [state.moment] : [];
  moments.forEach(({ peak }, index) => {
    if (marked.every((other) => Math.abs(moments[other].peak.time - peak.time) > room)) marked.push(index);
  });
  const chosen = marked.splice(0, 1);
  const shapes = chosen.map((index) => moments[index].span).map(([x0, x1]) => (
    { type: "rect", yref: "paper", x0, x1, y0: 0, y1: 1, fillcolor: orange, opacity: 0.12, line: { width: 0 } }
  ));
  return page.plot(chart, [line, marks(marked, "#586474"), marks(chosen, orange)], {
    height: 220,
    showlegend: false,
    uirevision: true,
    hoverdistance: -1,
    shapes,
    xaxis: { title: { text: "Seconds" } },
    yaxis: { title: { text: "Score" } },
  });
}

function show(change) {
  Object.assign(state, change);
  const { peak, whole, detail } = moments[state.moment];
  const view = state.zoom ? detail : whole;
  const [width, height] = view.size;
  for (const name of ["reference", "distorted", "map"]) byId(name).src = view[name];
  ["left", "top", "width", "height"].forEach((side, at) => (byId("box").style[side] = `${100 * view.box[at]}%`));
  byId("map").hidden = byId("box").hidden = !state.map;
  stage.classList.toggle("mapped", state.map);
  stage.classList.toggle("zoomed", state.zoom > 0);
  stage.style.aspectRatio = `${width} / ${height}`;
  stage.style.width = state.zoom ? `${(width * state.zoom) / devicePixelRatio}px` : `min(100%, ${(80 * width) / height}vh)`;
  momentButtons.forEach((button, index) => button.setAttribute("aria-pressed", index === state.moment));
  zoomButtons.forEach((button, index) => button.setAttribute("aria-pressed", zooms[index] === state.zoom));
  byId("toggle").setAttribute("aria-pressed", state.map);
  const shown = state.zoom ? `${width}x${height} pixels from x ${view.origin[0]}, y ${view.origin[1]}, lossless` : "a compressed preview: zoom in to judge it";
  byId("caption").textContent = `Frame ${peak.frame}, worst at x ${peak.x}, y ${peak.y}. This is ${shown}.`;
  if ("zoom" in change || "moment" in change) {
    const scale = stage.offsetWidth / width;
    const [left, top] = [peak.x - view.origin[0], peak.y - view.origin[1]].map((pixels) => pixels * scale);
    viewport.scrollTo(left - viewport.clientWidth / 2, top - viewport.clientHeight / 2);
  }
  if ("moment" in change) {
    byId("moments").scrollTo({ left: momentButtons[state.moment].offsetLeft - 24 });
    drawChart();
  }
}

function wipeTo(percent) {
  wipe.value = percent;
  stage.style.setProperty("--wipe", `${wipe.value}%`);
  byId("reference-tag").hidden = wipe.value <= 0;
  byId("distorted-tag").hidden = wipe.value >= 100;
}

// Close up, the point is to compare the pixels, so the map gives way to the wipe.
function zoomTo(zoom) {
  const crossing = !zoom !== !state.zoom;
  if (crossing) wipeTo(zoom ? 50 : 0);
  show(crossing ? { zoom, map: !zoom } : { zoom });
}

function chooseOnChart({ points: [point] }) {
  const gaps = moments.map((moment) => Math.abs(moment.peak.time - point.x));
  show({ moment: point.text ? point.text - 1 : gaps.indexOf(Math.min(...gaps)) });
  viewport.scrollIntoView({ block: "nearest" });
}

function wipeByPointer(event) {
  const { left, width } = stage.getBoundingClientRect();
  if (event.buttons === 1) wipeTo((100 * (event.clientX - left)) / width);
}

function pressKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const key = event.key.toLowerCase();
  if (moments[key - 1]) show({ moment: key - 1 });
  else if (key === "m") show({ map: !state.map });
  else if (key === "z") zoomTo(zooms[(zooms.indexOf(state.zoom) + 1) % zooms.length]);
  else if (key === "w") wipeTo(wipe.value < 100 ? 100 : 0);
}

drawChart().then(() => moments.length && chart.on("plotly_click", chooseOnChart));
if (moments.length) {
  momentButtons.forEach((button, moment) => button.addEventListener("click", () => show({ moment })));
  zoomButtons.forEach((button, index) => button.addEventListener("click", () => zoomTo(zooms[index])));
  byId("toggle").addEventListener("click", () => show({ map: !state.map }));
  wipe.addEventListener("input", () => wipeTo(wipe.value));
  for (const type of ["pointerdown", "pointermove"]) stage.addEventListener(type, wipeByPointer);
  document.addEventListener("keydown", pressKey);
  wipeTo(0);
  show({});
}
