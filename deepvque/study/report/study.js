// The study's data, and what the reader has chosen to see.
"use strict";

const { study, described, level } = page.data;

const distinct = (values) => [...new Set(values)];
const column = (rows, key) => rows.map((row) => row[key]);
const where = (rows, key, value) => rows.filter((row) => row[key] === value);
const figure = (value) => (value === null ? "undefined" : value.toFixed(3));
const shortened = (name, most = 40) =>
  name.length > most ? `${name.slice(0, 0.6 * most)}…${name.slice(-0.3 * most)}` : name;
const fisherZ = (srcc) =>
  srcc === null || srcc === undefined ? null : Math.atanh(Math.max(-0.999, Math.min(srcc, 0.999)));

const metrics = column(study.metrics, "metric");
const scenes = distinct(column(study.videos, "scene"));
const chosen = { metric: metrics[0], rule: "mean", scene: null, shading: "srcc" };

// The best first, and the undefined last.
function ranked(metric) {
  const key = (row) => row.srcc_weighted ?? row.srcc_equal ?? -2;
  return where(study.rules, "metric", metric).sort((a, b) => key(b) - key(a));
}
