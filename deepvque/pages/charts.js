"use strict";

// Charts that follow the system's colours, answer to pointer and keyboard alike, and save as pictures that stand alone.
//
// A colour may be a variable of page.css, as in "var(--ink)". A trace's `tips` has a plain text for each of its points.
// A key is a list of { text, color }, each with a marker's `symbol`, a line's `dash`, or both. With neither, it is a remark.
(() => {
  // Okabe and Ito's colours, which colour-blind readers can tell apart, without their faint yellow.
  page.colours = ["var(--blue)", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "var(--ink)"];
  const SHAPES = ["circle", "square", "triangle-up", "diamond"];
  const GLYPHS = { circle: "●", square: "■", "triangle-up": "▲", diamond: "◆", "circle-open": "○", "diamond-open": "◇" };
  const STROKES = { solid: "━", dash: "╍", dot: "┅", dashdot: "╍" };
  const ROUNDING = 1e-6;
  const SAVED = { plotWidth: 820, leastHeight: 420, pngScale: 3, titleLetters: 80, keyLetters: 40, lineHeight: 20 };

  const charts = new Map(); // by element: its figure, its tools, and the point that the keyboard is at
  const paper = page.element("div", { class: "paper", hidden: "" });
  const tip = page.element("div", { id: "tip", hidden: "" });
  const ring = page.element("div", { id: "ring", hidden: "" });
  const spoken = page.element("div", { class: "spoken", role: "status" });
  document.body.append(paper, tip, ring, spoken);

  // The look of one series among many: the colours, and then the colours again with the next shape.
  page.mark = (index) => ({
    color: page.colours[index % page.colours.length],
    symbol: SHAPES[Math.floor(index / page.colours.length) % SHAPES.length],
  });

  // A trace that is one lettered dot. Being a trace of its own, it covers the letter of an earlier one too.
  page.badge = (x, y, text, color = "#586474", ink = "white") => ({
    x: [x],
    y: [y],
    text: [text],
    mode: "markers+text",
    cliponaxis: false,
    textfont: { color: ink },
    marker: { size: 18, color, line: { color: "var(--ground)", width: 1 } },
  });

  // Every user's name that goes to Plotly goes through this: it reads tags, entities and %{fields} in its labels.
  page.label = (text) => String(text).replace(/[&<>%$]/g, (character) => `&#${character.charCodeAt(0)};`);

  page.swatch = ({ color = "inherit", symbol, dash }) =>
    page.element("span", { style: `color: ${color}`, "aria-hidden": true }, `${STROKES[dash] ?? ""}${GLYPHS[symbol] ?? ""} `);

  page.showKey = (element, key) =>
    element.replaceChildren(...key.map((entry) => page.element("span", {}, page.swatch(entry), entry.text)));

  // Adds a titled place for a chart to a grid, and returns the element to draw in.
  page.addPanel = (grid, title, ...more) => {
    const chart = page.element("div", { class: "chart" });
    const heading = page.element("h3", {}, ...(title instanceof Node ? [title] : page.breakable(title)));
    grid.append(page.element("div", {}, heading, ...more, chart));
    return chart;
  };

  page.clearPanels = (grid) => {
    for (const chart of grid.querySelectorAll(".chart")) {
      Plotly.purge(chart);
      charts.delete(chart);
    }
    grid.replaceChildren();
  };

  // Draws or redraws a chart. `about` has its `title` and `key` for saving, and may have `pick`, which is called with
  // the trace and the index of a point that is clicked or entered. `keepsZoom` is for a redrawing of the same data.
  page.plot = async (element, traces, layout, about) => {
    const isNew = !charts.has(element);
    if (isNew) charts.set(element, { tools: addTools(element) });
    Object.assign(charts.get(element), { figure: { traces, layout: { height: 360, ...layout }, ...about } });
    element.setAttribute("aria-label", `${about.title}. The arrow keys read its points.`);
    await draw(element, !isNew && about.keepsZoom);
    if (isNew && charts.has(element)) listen(element);
  };

  // `figureOf` gives { traces, layout, title }, and perhaps a key and a width.
  page.saveButtons = (figureOf) =>
    page.element(
      "div",
      { class: "tools" },
      ...["svg", "png"].map((format) => page.button(`Save ${format.toUpperCase()}`, () => save(figureOf(), format))),
    );

  function draw(element, keepsZoom = false) {
    const { figure, tools } = charts.get(element);
    element.style.height = `${figure.layout.height}px`; // or a redrawn chart would take no room
    if (!keepsZoom) {
      hideTip();
      tools.firstChild.hidden = true;
      charts.get(element).at = -1;
    }
    const config = { responsive: true, displayModeBar: false, doubleClick: false, showTips: false };
    return Plotly.react(element, { ...themed(keepsZoom ? asZoomed(element) : figure, document.body), config });
  }

  // A copy for Plotly, which writes into what it is given, in the colours that `source` has.
  function themed({ traces, layout }, source) {
    const style = getComputedStyle(source);
    const resolved = (colour) => colour.replace(/^var\((.*)\)$/, (_, name) => style.getPropertyValue(name).trim());
    const line = "var(--line)";
    const axis = { automargin: true, gridcolor: line, linecolor: line, zeroline: false, title: { standoff: 8 } };
    const look = {
      font: { family: style.fontFamily, size: 12, color: "var(--ink)" },
      paper_bgcolor: "var(--ground)",
      plot_bgcolor: "var(--ground)",
      margin: { l: 10, r: 10, t: 12, b: 10 },
      hovermode: "closest",
      showlegend: false,
      shapedefaults: { opacity: 1 },
      xaxis: axis,
      yaxis: axis,
      // On a touch screen, a drag must scroll the page.
      dragmode: page.isTouched ? false : "zoom",
    };
    const data = traces.map((trace) => ({ hoverinfo: trace.tips ? "none" : "skip", ...trace }));
    return JSON.parse(JSON.stringify({ data, layout: { template: { layout: look }, ...layout } }), (name, value) => {
      if (!name.endsWith("color")) return value;
      return Array.isArray(value) ? value.map(resolved) : resolved(value);
    });
  }

  function addTools(element) {
    const tools = page.saveButtons(() => asZoomed(element));
    const reset = () => {
      element.focus({ preventScroll: true });
      draw(element);
    };
    tools.prepend(page.button("Reset zoom", reset));
    element.after(tools);
    element.tabIndex = 0;
    element.setAttribute("role", "application");
    return tools;
  }

  function listen(element) {
    const chart = charts.get(element);
    const pointOf = ({ points: [point] }) => [chart.figure.traces[point.curveNumber], point.pointNumber];
    element.on("plotly_hover", (event) => showTip(element, ...pointOf(event)));
    element.on("plotly_unhover", hideTip);
    element.on("plotly_click", (event) => {
      showTip(element, ...pointOf(event)); // a finger cannot hover
      chart.figure.pick?.(...pointOf(event));
    });
    element.on("plotly_doubleclick", () => draw(element));
    element.on("plotly_relayout", (change) => {
      if (!Object.keys(change).some((name) => name.includes("range"))) return;
      chart.tools.firstChild.hidden = false;
      chart.at = -1;
    });
    element.addEventListener("keydown", (event) => pressKey(element, event));
    element.addEventListener("blur", hideTip);
  }

  // Tips are ours and not Plotly's, whose labels are cut off at the chart's edge.

  // How far across and up the plot a point is, from 0 to 1 if it is in view.
  function sharesOf(element, trace, index) {
    const share = (value, { type, range: [first, last] }) => ((type === "log" ? Math.log10(value) : value) - first) / (last - first);
    return [share(trace.x[index] ?? NaN, element.layout.xaxis), share(trace.y[index] ?? NaN, element.layout.yaxis)];
  }

  function showTip(element, trace, index) {
    const area = element.querySelector(".nsewdrag").getBoundingClientRect();
    const [across, up] = sharesOf(element, trace, index);
    const x = area.left + area.width * across;
    const y = area.bottom - area.height * up;
    const place = (mark, left, top) => Object.assign(mark.style, { left: `${left + scrollX}px`, top: `${top + scrollY}px` });
    tip.textContent = trace.tips[index];
    tip.hidden = ring.hidden = false;
    place(ring, x, y);
    place(tip, 0, 0); // where it has its natural width
    const { offsetWidth: width, offsetHeight: height } = tip;
    const left = Math.max(Math.min(x - width / 2, document.documentElement.clientWidth - width - 4), 4);
    const [above, below] = [y - 14 - height, y + 14];
    const isAbove = page.isTouched ? above > 0 : below + height > innerHeight; // a hand covers what is below its finger
    place(tip, left, isAbove ? above : below);
  }

  function hideTip() {
    tip.hidden = ring.hidden = true;
  }

  function pressKey(element, event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const chart = charts.get(element);
    const points = chart.figure.traces
      .filter((trace) => trace.tips && trace.visible !== false)
      .flatMap((trace) => trace.tips.map((_, index) => [trace, index]))
      .filter((point) => sharesOf(element, ...point).every((share) => share > -ROUNDING && share < 1 + ROUNDING));
    const [all, tenth] = [points.length, Math.ceil(points.length / 10)];
    const steps = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1, PageDown: tenth, PageUp: -tenth, End: all, Home: -all };
    if (event.key === "Escape") hideTip();
    if (event.key === "Enter" && points[chart.at]) chart.figure.pick?.(...points[chart.at]);
    if (!(event.key in steps) || !all) return;
    event.preventDefault();
    chart.at = Math.min(Math.max(chart.at + steps[event.key], 0), all - 1);
    showTip(element, ...points[chart.at]);
    spoken.textContent = tip.textContent;
  }

  // A saved picture is dark on white whatever the screen is, and has its title above and its key beside it.

  function asZoomed(element) {
    const { figure, tools } = charts.get(element);
    if (tools.firstChild.hidden) return figure;
    const axes = ["xaxis", "yaxis"].map((name) => [name, { ...figure.layout[name], range: element.layout[name].range }]);
    return { ...figure, layout: { ...figure.layout, ...Object.fromEntries(axes) } };
  }

  function wrapped(text, letters) {
    const lines = [""];
    for (const piece of page.piecesOf(text).flatMap((one) => one.match(new RegExp(`.{1,${letters}}`, "gsu")))) {
      if ((lines.at(-1) + piece).trimEnd().length > letters) lines.push("");
      lines[lines.length - 1] += piece;
    }
    return lines;
  }

  const asLabel = (lines) => lines.map(page.label).join("<br>");

  function save({ traces, layout, title, key = [], width = SAVED.plotWidth }, format) {
    const names = key.map(({ text }) => wrapped(text, SAVED.keyLetters));
    const entries = key.map(({ color = "var(--ground)", symbol, dash }, index) => ({
      x: [null],
      y: [null],
      name: asLabel(names[index]),
      mode: dash ? (symbol ? "lines+markers" : "lines") : "markers",
      marker: { color, symbol, size: 9 },
      line: { color, dash },
      showlegend: true,
    }));
    const [heading, source] = [title, document.title].map((text) => wrapped(text, SAVED.titleLetters));
    const top = 30 + SAVED.lineHeight * (heading.length + source.length);
    const keyWidth = Math.max(0, ...names.flat().map((line) => 60 + 7 * line.length));
    const height = top + Math.max(layout.height, SAVED.leastHeight, SAVED.lineHeight * names.flat().length + 80);
    const text = `<b>${asLabel(heading)}</b><br>${asLabel(source)}`;
    const standalone = {
      traces: [...traces.map((trace) => ({ ...trace, showlegend: false })), ...entries],
      layout: {
        ...layout,
        title: { text, font: { size: 14 }, x: 0.02, y: 1 - 24 / height, yanchor: "top" },
        margin: { l: 60, r: 20, b: 50, ...layout.savedMargin, t: top + (layout.savedMargin?.t ?? 0) },
        showlegend: key.length > 0,
        legend: { traceorder: "normal", x: 1.02 + (layout.savedMargin?.r ?? 0) / (width / 2) },
      },
    };
    const filename = title.replace(/[^\p{L}\p{N}]+/gu, "-").replace(/^-|-$/g, "").slice(0, 180);
    const scale = format === "png" ? SAVED.pngScale : 1;
    return Plotly.downloadImage(themed(standalone, paper), { format, filename, width: width + keyWidth, height, scale });
  }

  document.addEventListener("pointerdown", hideTip); // a finger never leaves a point, so a tap elsewhere does
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => charts.forEach((_, element) => draw(element, true)));
})();
