// What every page shares. Data reaches the document only as text nodes and attributes, never as markup.
const data = JSON.parse(document.getElementById("data").textContent);
const page = document.getElementById("page");

const TONES = {
  passing: "good", pass: "good", fixed: "info", unsupported: "plain", disabled: "warn", skipped: "plain", unjudged: "warn",
  regression: "bad", broke: "bad", fails_differently: "warn", new: "info", flaky: "other", expired: "warn",
};

function fill(element, attributes, children) {
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
    else element.setAttribute(key, value);
  }
  for (const child of children.flat(Infinity)) if (child || child === 0) element.append(child);
  return element;
}

const el = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const badge = (word, tone = TONES[word] || "plain") => el("span", {class: `badge ${tone}`}, word.replaceAll("_", " "));
const dim = (...parts) => el("span", {class: "dim"}, ...parts);
const name = (words) => el("span", {class: "name"}, words);
const pre = (words) => words && el("pre", {}, words);
const link = (address) => /^https?:\/\//.test(address) ? el("a", {href: address}, address) : address;
const section = (title, ...content) => page.append(el("section", {}, el("h2", {}, title), ...content));
const tiles = (items) => el("div", {class: "tiles"},
  items.map(([label, count, tone, onclick]) =>
    el(onclick ? "button" : "div", {class: `tile ${tone}`, ...onclick && {onclick}}, el("b", {}, count), label)));
const facts = (pairs) => el("dl", {},
  pairs.filter(([, value]) => value).map(([label, value]) => [el("dt", {}, label), el("dd", {}, value)]));
const table = (headings, rows) => el("div", {class: "scroll"}, el("table", {},
  el("thead", {}, el("tr", {}, headings.map((heading) => el("th", {}, heading)))),
  el("tbody", {}, rows.map((cells) => el("tr", {}, cells.map((cell) => el("td", {}, cell)))))));

// A line that opens. Its body is made only then, which keeps long lists quick.
function fold(summary, makeBody, open = false) {
  const row = el("details", {}, el("summary", {}, summary));
  const build = () => row.children.length === 1 && row.append(el("div", {}, makeBody()));
  row.addEventListener("toggle", build);
  if (open) {
    build();
    row.open = true;
  }
  return row;
}

function paged(items, makeRow, step = 50) {
  const rows = el("div");
  const more = el("button", {onclick: () => show(rows.children.length + 4 * step)});
  function show(count) {
    const from = rows.children.length;
    rows.append(...items.slice(from, count).map((item, i) => makeRow(item, from + i)));
    more.hidden = count >= items.length;
    more.textContent = `Show more (${items.length - count} left)`;
  }
  show(step);
  return el("div", {}, rows, more);
}

// A search box and menus over a list. `menus` maps a label to the function that gives an item's values for it.
function searchable(items, textOf, menus, makeRow) {
  const box = el("input", {type: "search", placeholder: "Search", "aria-label": "Search", oninput: update});
  const selects = Object.entries(menus).map(([label, valuesOf]) => {
    const values = [...new Set(items.flatMap(valuesOf))].filter(Boolean).sort();
    const select = el("select", {"aria-label": label, onchange: update},
      el("option", {value: ""}, `any ${label}`), values.map((value) => el("option", {}, value)));
    select.hidden = values.length === 0;
    return {label, valuesOf, select};
  });
  const count = dim();
  const list = el("div");
  let texts;
  function update() {
    const words = box.value.toLowerCase().split(/\s+/).filter(Boolean);
    if (words.length) texts ??= items.map((item) => textOf(item).toLowerCase());
    const chosen = selects.map(({valuesOf, select}) => [valuesOf, select.value]).filter(([, value]) => value);
    const shown = items.filter((item, i) => words.every((word) => texts[i].includes(word)) &&
      chosen.every(([valuesOf, value]) => [valuesOf(item)].flat().includes(value)));
    count.textContent = `${shown.length} of ${items.length}`;
    list.replaceChildren(paged(shown, (item) => makeRow(item)));
  }
  update();
  const element = el("div", {}, el("div", {class: "controls"}, box, selects.map(({select}) => select), count), list);
  element.choose = (choices) => {
    box.value = "";
    for (const {label, select} of selects) select.value = choices[label] || "";
    update();
    element.scrollIntoView();
  };
  return element;
}

function errorMap(map) {
  if (!map) return null;
  const side = Math.min(22, Math.floor(576 / map.columns));
  const rows = Math.ceil(map.cells.length / map.columns);
  const cells = [...map.cells].map((digit, i) => svg("rect", {
    x: i % map.columns * side, y: Math.floor(i / map.columns) * side, width: side - 1, height: side - 1,
    class: `mark ${digit > 1 ? "bad" : digit > 0 ? "good" : "plain"}`, opacity: digit > 1 ? 0.4 + digit * 0.066 : 0.22,
  }));
  return el("div", {}, svg("svg", {class: "error-map", width: map.columns * side, height: rows * side}, cells),
    dim(`Shape [${map.shape.join(", ")}]: the last axis runs across, the others down. Red is outside the tolerance, ` +
      "green within it, grey equal."));
}

// Series are {label, tone, points: [{x, y, title, tone}]}, joined by a line unless `scattered`; ticks are [value, label].
function chart(series, xTicks, yTicks) {
  const [width, height, left, right, top, bottom] = [1120, 230, 64, 50, 12, 26];
  const scale = (ticks, from, to) => (value) =>
    from + (to - from) * (value - ticks[0][0]) / (ticks.at(-1)[0] - ticks[0][0] || 1);
  const x = scale(xTicks, left, width - right);
  const y = scale(yTicks, height - bottom, top);
  const every = Math.ceil(xTicks.length / 9);
  return el("div", {},
    svg("svg", {viewBox: `0 0 ${width} ${height}`},
      yTicks.map(([value, label]) => [
        svg("line", {class: "grid", x1: left, x2: width - right, y1: y(value), y2: y(value)}),
        svg("text", {x: left - 8, y: y(value) + 4, "text-anchor": "end"}, label)]),
      xTicks.filter((_, i) => i % every === 0).map(([value, label]) =>
        svg("text", {x: x(value), y: height - 6, "text-anchor": "middle"}, label)),
      series.map(({tone, points, scattered}) => [
        !scattered && svg("polyline", {class: `series ${tone}`, points: points.map((p) => `${x(p.x)},${y(p.y)}`).join(" ")}),
        points.filter((p) => p.tone || scattered || points.length < 400).map((p) => svg("circle",
          {class: `mark ${p.tone || tone}`, cx: x(p.x), cy: y(p.y), r: p.tone ? 5 : 2.5}, svg("title", {}, p.title)))])),
    el("div", {class: "controls"}, series.map(({label, tone}) => badge(label, tone))));
}
