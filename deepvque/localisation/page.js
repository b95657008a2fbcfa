"use strict";

const { timeline, moments, pictures } = page.data; // moments come before regions, and each kind has its worst first
const [chart, stage, viewport, wipe] = ["chart", "stage", "viewport", "wipe"].map(byId);
const momentButtons = [...document.querySelectorAll("#moments button")];
const zoomButtons = [...document.querySelectorAll("#zoom button")];
const zooms = zoomButtons.map((button) => Number(button.value)); // screen pixels for each of the video; 0 fits it all
const state = { moment: 0, zoom: 0, map: true };

const MARK_ROOM = 28; // in pixels, as is the reach of a click
const CLICK_REACH = 12;

function drawChart() {
  const { traces, layout, key, title } = page.timeline(timeline);
  const orange = page.colours[1];
  const greyOf = (moment) => (moment.is_faint ? "var(--line)" : "#586474");
  const chosen = moments[state.moment];
  // Where marks would cover each other, the earlier in the list is drawn, and a faint one last.
  const room = ((timeline.trace.time.at(-1) - timeline.trace.time[0]) * MARK_ROOM) / chart.clientWidth;
  const marked = [];
  for (const moment of moments.toSorted((a, b) => a.is_faint - b.is_faint)) {
    if (marked.every((other) => Math.abs(other.time - moment.time) > room)) marked.push(moment);
  }
  traces.push({
    x: marked.map((moment) => moment.time),
    y: marked.map((moment) => moment.score),
    frames: marked.map((moment) => moment.frame),
    marked: marked.map((moment) => moments.indexOf(moment)),
    text: marked.map((moment) => moment.mark),
    tips: marked.map((moment) => `${moment.mark}. ${moment.title}\n${moment.score.toFixed(1)} at ${moment.timecode}`),
    mode: "markers+text",
    cliponaxis: false,
    textfont: { color: marked.map((moment) => (moment.is_faint && moment !== chosen ? "var(--muted)" : "white")) },
    marker: { size: 18, color: marked.map((moment) => (moment === chosen ? orange : greyOf(moment))), opacity: 1 },
  });
  if (chosen) {
    const line = { color: orange, dash: "dot", width: 1.5 };
    layout.shapes.push({ type: "line", yref: "paper", x0: chosen.time, x1: chosen.time, y0: 0, y1: 1, line, layer: "below" });
    key.push({ text: "the frame shown", ...line });
    page.showKey(byId("key"), key);
  }
  key.push(...marked.map((moment) => ({ text: `${moment.mark}. ${moment.title}, ${moment.timecode}`, color: greyOf(moment), symbol: "circle" })));
  page.plot(chart, traces, layout, { title, key, keepsZoom: true, pick: chosen && chooseOnChart });
}

// In this scene: the worst moment within reach, or else the strongest region that lasts through this frame, or the nearest.
function momentAt(frame, time) {
  const scene = timeline.scenes.findLast((one) => one.first_frame <= frame);
  const [first, last] = chart.layout.xaxis.range;
  const reach = ((last - first) * CLICK_REACH) / chart.clientWidth;
  const own = moments.filter((moment) => scene.first_frame <= moment.frame && moment.frame <= scene.last_frame);
  const gap = (moment) => Math.abs(moment.time - time);
  return (
    own.find((moment) => gap(moment) <= reach) ??
    own.find(({ frames }) => frames[0] <= frame && frame <= frames[1]) ??
    own.sort((a, b) => gap(a) - gap(b))[0]
  );
}

function chooseOnChart(trace, at) {
  const [frame, time] = [trace.frames[at], trace.x[at]];
  const moment = trace.marked ? moments[trace.marked[at]] : momentAt(frame, time);
  if (moment) show({ moment: moments.indexOf(moment) });
  if (moment?.frame !== frame) {
    const shown = moments[state.moment];
    const gap = `${Math.abs(shown.time - time).toFixed(2)} s ${shown.time < time ? "earlier" : "later"}`;
    const instead = moment ? `Below is frame ${shown.frame} of that scene, ${gap}.` : `Below is still frame ${shown.frame}.`;
    byId("notice").textContent = `This page has no pictures of frame ${frame} (${time.toFixed(2)} s). ${instead}`;
  }
}

function show(change) {
  Object.assign(state, change);
  const moment = moments[state.moment];
  const view = pictures[moment.pictures][state.zoom ? "detail" : "whole"];
  const [width, height] = view.size;
  for (const name of ["reference", "distorted", "map"]) byId(name).src = view[name];
  ["left", "top", "width", "height"].forEach((side, at) => (byId("box").style[side] = `${100 * view.box[at]}%`));
  byId("map").hidden = byId("opacity").disabled = !state.map;
  byId("box").hidden = !state.map || moment.is_faint;
  stage.classList.toggle("mapped", state.map && !moment.is_faint);
  stage.classList.toggle("zoomed", state.zoom > 0);
  stage.style.aspectRatio = `${width} / ${height}`;
  stage.style.width = state.zoom ? `${(width * state.zoom) / devicePixelRatio}px` : `min(100%, ${(80 * width) / height}vh)`;
  momentButtons.forEach((button, index) => button.setAttribute("aria-pressed", index === state.moment));
  zoomButtons.forEach((button, index) => button.setAttribute("aria-pressed", zooms[index] === state.zoom));
  byId("toggle").setAttribute("aria-pressed", state.map);
  const shown = state.zoom ? `${width}x${height} pixels from x ${view.origin[0]}, y ${view.origin[1]}, lossless` : "a compressed preview: zoom in to judge it";
  const when = chart ? `Frame ${moment.frame}, at ${moment.timecode}, is worst` : "It is worst";
  byId("caption").textContent = `${when} at x ${moment.x}, y ${moment.y}. This is ${shown}.`;
  if ("zoom" in change || "moment" in change) {
    const [across, down] = state.zoom ? [(moment.x - view.origin[0]) / width, (moment.y - view.origin[1]) / height] : [0, 0.5];
    viewport.scrollTo(across * stage.offsetWidth - viewport.clientWidth / 2, down * stage.offsetHeight - viewport.clientHeight / 2);
    // The divider starts at the damage, and its grip just beside that.
    stage.style.setProperty("--grip", `calc(${100 * down}% + ${down > 0.5 ? -64 : 64}px)`);
    wipeTo(100 * across);
  }
  if ("moment" in change) {
    byId("notice").textContent = "";
    byId("map").style.opacity = byId("opacity").value = moment.opacity;
    byId("moments").scrollTo({ left: momentButtons[state.moment].offsetLeft - 24 });
    if (chart) drawChart();
  }
}

function wipeTo(percent) {
  wipe.value = percent;
  stage.style.setProperty("--wipe", `${wipe.value}%`);
  placeTags();
}

// Each tag stays within what is visible of its side.
function placeTags() {
  const [frame, picture] = [viewport, stage].map((element) => element.getBoundingClientRect());
  const [left, right] = [Math.max(frame.left, picture.left), Math.min(frame.left + viewport.clientWidth, picture.right)];
  const divider = Math.min(Math.max(picture.left + (picture.width * wipe.value) / 100, left), right);
  const sides = { "reference-tag": [divider - left, { left: `${left - frame.left}px` }], "distorted-tag": [right - divider, { right: `${frame.right - right}px` }] };
  for (const [id, [room, place]] of Object.entries(sides)) {
    const tag = byId(id);
    tag.hidden = false;
    tag.hidden = room < Math.min(tag.offsetWidth, (right - left) / 2);
    Object.assign(tag.style, place);
  }
}

// Close up, the point is to compare the pixels, so the map gives way to the wipe.
function zoomTo(zoom) {
  const crossing = !zoom !== !state.zoom;
  show(crossing ? { zoom, map: !zoom } : { zoom });
}

function wipeByPointer(event) {
  const { left, width } = stage.getBoundingClientRect();
  const isWiping = event.pointerType === "mouse" || event.target === byId("divider");
  if (isWiping && event.buttons === 1) wipeTo((100 * (event.clientX - left)) / width);
}

function pressKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const key = event.key.toLowerCase();
  const moment = moments.findIndex(({ mark }) => mark.toLowerCase() === key);
  if (moment >= 0) show({ moment });
  else if (key === "m") show({ map: !state.map });
  else if (key === "z") zoomTo(zooms[(zooms.indexOf(state.zoom) + 1) % zooms.length]);
  else if (key === "w") wipeTo(wipe.value < 100 ? 100 : 0);
}

if (moments.length) {
  momentButtons.forEach((button, moment) => button.addEventListener("click", () => show({ moment })));
  zoomButtons.forEach((button, index) => button.addEventListener("click", () => zoomTo(zooms[index])));
  byId("toggle").addEventListener("click", () => show({ map: !state.map }));
  wipe.addEventListener("input", () => wipeTo(wipe.value));
  for (const type of ["pointerdown", "pointermove"]) stage.addEventListener(type, wipeByPointer);
  document.addEventListener("keydown", pressKey);
  byId("opacity").addEventListener("input", (event) => (byId("map").style.opacity = event.target.value));
  viewport.addEventListener("scroll", placeTags);
  addEventListener("resize", placeTags);
  show({ moment: 0 });
} else if (chart) {
  drawChart();
}
