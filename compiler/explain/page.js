// Draws the data that json.cc gives it. Whatever came from the model reaches the page only as text
// nodes and as attribute values.
"use strict";

const COLOURS = ["#2f7bd9", "#e07b1a", "#1f9e6e", "#b455c9", "#d64560", "#a08a10", "#1a9fb5"];
const ROW = 50;
const BOX_HEIGHT = 38;
const TRACK = 7;
const MOST_TRACKS = 24;
const INDENT = 14;

const $ = (id) => document.getElementById(id);
const model = JSON.parse($("data").textContent);
const steps = model.steps;
const nodeNamed = new Map(model.nodes.map((node) => [node.name, node]));
const kernels = steps.filter(({kind}) => kind === "kernel" || kind === "host_call");
const sum = (items, key) => items.reduce((total, item) => total + (item[key] ?? 0), 0);
const totalMs = sum(kernels, "ms");
const slowestMs = kernels.reduce((most, step) => Math.max(most, step.ms ?? 0), 0);

steps.forEach((step, index) => Object.assign(step, {index, users: [], marks: []}));
for (const step of steps) {
  step.reads = step.reads.map((index) => steps[index]);
  for (const source of step.reads) source.users.push(step);
}

function make(tag, className, ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children);
  return element;
}

function paint(element, device) {
  const index = Math.max(model.devices.findIndex(({name}) => name === device), 0);
  element.style.setProperty("--colour", COLOURS[index % COLOURS.length]);
  return element;
}

function place(element, box) {
  for (const [side, pixels] of Object.entries(box)) element.style[side] = `${pixels}px`;
  return element;
}

function formatBytes(bytes) {
  const unit = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), 4);
  const count = (bytes / 1024 ** unit).toFixed(unit === 0 ? 0 : 1);
  return `${count} ${["B", "KiB", "MiB", "GiB", "TiB"][unit]}`;
}

const formatMs = (ms) => (ms < 1 ? `${(ms * 1000).toFixed(1)} µs` : `${ms.toFixed(2)} ms`);
const counted = (count, one, many = `${one}s`) => `${count} ${count === 1 ? one : many}`;

// The longest prefix of all the names that ends in `separator`.
function commonPrefix(names, separator) {
  const parts = (names[0] ?? "").split(separator).slice(0, -1).map((part) => part + separator);
  while (!names.every((name) => name.startsWith(parts.join("")))) parts.pop();
  return parts.join("");
}

// Exporters name nodes by paths, or else start them all alike.
const modelPrefix = model.nodes.length > 1 ? commonPrefix([...nodeNamed.keys()], "_") : "";

// A step's first line, and the start of its second.
function caption(step) {
  if (step.kind === "copy") return [`${formatBytes(step.bytes)} from ${step.from}`, step.name];
  if (step.kind === "input" || step.kind === "output") return [step.name, step.kind];
  if (step.nodes.length === 0) return [step.name, ""];
  if (step.kind !== "kernel") return [step.name, step.nodes.join(", ")];
  const path = commonPrefix(step.nodes, "/");
  const skipped = Math.max(path.length, modelPrefix.length);
  return [step.nodes.map((name) => name.slice(skipped)).join(" · "), path];
}

function drawHeader() {
  document.title = $("title").textContent = model.title;
  $("summary").textContent = [
    counted(model.nodes.length, "node"),
    counted(kernels.length, "kernel"),
    `${counted(model.copies.length, "copy", "copies")} (${formatBytes(sum(model.copies, "bytes"))})`,
    ...(totalMs ? [`${formatMs(totalMs)} in kernels`] : []),
  ].join(" · ");
  for (const device of model.devices) {
    const own = kernels.filter((step) => step.device === device.name);
    const facts = [counted(own.length, "kernel"), `weights ${formatBytes(device.weight_bytes)}`,
                   `arena ${formatBytes(device.arena_bytes)}`];
    if ("capacity_bytes" in device) facts.push(`of ${formatBytes(device.capacity_bytes)}`);
    if (totalMs) facts.push(formatMs(sum(own, "ms")));
    const name = make("div", "", make("b", "", device.name), " ", device.target);
    const card = make("div", "device", name, make("div", "quiet", facts.join(" · ")));
    $("devices").append(paint(card, device.name));
  }
  $("notes").append(model.notes.join(" "));
  $("notes").hidden = model.notes.length === 0;
  for (const step of kernels) {
    const slice = paint(make("div", ""), step.device);
    slice.style.flex = `${totalMs ? (step.ms ?? 0) / totalMs * 1e6 : 1} 0 0`;
    slice.title = step.nodes.join(", ");
    slice.onclick = () => reveal(step);
    step.marks.push(slice);
    $("overview").append(slice);
  }
}

const isNext = (source, user) => user.index === source.index + 1 && user.device === source.device;

// Each step has a row, and each device a lane. A result that is not just for the next step runs
// down a track to the left of its lane, as a branch does in a drawing of commits.
function layOut(width) {
  const lanes = model.devices.map(({name}) => ({name, ends: []}))
                    .filter((lane) => steps.some((step) => step.device === lane.name));
  for (const step of steps) step.lane = lanes.find((lane) => lane.name === step.device);
  const far = steps.filter((step) => step.users.some((user) => !isNext(step, user)));
  const lastUse = (step) => step.users.at(-1).index;
  // Short edges go innermost, where they cross the fewest others.
  for (const step of far.sort((a, b) => lastUse(a) - lastUse(b) || b.index - a.index)) {
    const ends = step.lane.ends;
    const free = ends.findIndex((end) => end <= step.index);
    step.track = free < 0 ? ends.length : free;
    ends[step.track] = lastUse(step);
  }
  const gutter = (lane) => 24 + TRACK * Math.min(lane.ends.length, MOST_TRACKS);
  const room = width - 32 - lanes.reduce((total, lane) => total + gutter(lane), 0);
  const boxWidth = Math.min(Math.max(room / lanes.length, 240), 680);
  let right = 0;
  for (const lane of lanes) {
    lane.pitch = (gutter(lane) - 24) / Math.max(lane.ends.length, 1);
    lane.left = right + gutter(lane);
    lane.right = right = lane.left + boxWidth;
  }
  for (const step of steps) {
    step.left = step.lane.left + INDENT * Math.min(step.depth, 6);
    step.top = 8 + step.index * ROW;
  }
  return lanes;
}

function route(source, user) {
  if (isNext(source, user)) {
    const x = Math.max(source.left, user.left) + 40;
    return `M${x} ${source.top + BOX_HEIGHT} V${user.top} m-3 -5 l3 5 l3 -5`;
  }
  const track = source.lane.left - 12 - source.track * source.lane.pitch;
  const start = source.top + BOX_HEIGHT * 0.7;
  const end = user.top + BOX_HEIGHT * 0.35;
  const way = user.left > track ? 1 : -1;
  return `M${source.left} ${start} H${track + 5} q-5 0 -5 5 V${end - 5} q0 5 ${5 * way} 5 ` +
         `H${way > 0 ? user.left : user.lane.right} m${-5 * way} -3 l${5 * way} 3 l${-5 * way} 3`;
}

function drawBox(step) {
  const [title, subtitle] = caption(step);
  const first = make("div", "line", make("span", "clip", title));
  if (step.nodes.length > 1) first.append(make("span", "quiet", `${step.nodes.length} fused`));
  const second = make("div", "line quiet", make("span", "clip tail", make("bdi", "", subtitle)));
  if (!subtitle.includes("/") && step.kind !== "copy" && (step.type || step.bytes)) {
    second.append(make("span", "type clip", step.type || formatBytes(step.bytes)));
  }
  if ("ms" in step) second.append(make("span", "", make("b", "", formatMs(step.ms))));
  const box = make("div", `step ${step.kind}`, first, second);
  if (step.ms) {
    box.appendChild(make("div", "share")).style.width = `${100 * step.ms / slowestMs}%`;
  }
  box.title = [...step.nodes, step.type].join("\n");
  box.onclick = () => select(step);
  const {left, top} = step;
  return place(paint(box, step.device),
               {left, top, width: step.lane.right - left, height: BOX_HEIGHT});
}

function drawGraph() {
  const makeSvg = (tag) => document.createElementNS("http://www.w3.org/2000/svg", tag);
  const lanes = layOut(document.body.clientWidth - $("details").offsetWidth);
  const size = {width: (lanes.at(-1)?.right ?? 0) + 16, height: steps.length * ROW + 16};
  place($("lanes"), {minWidth: size.width});
  for (const {name, left, right} of lanes) {
    $("lanes").append(place(paint(make("div", "", name), name), {left, width: right - left}));
  }
  const svg = place($("canvas"), size).appendChild(place(makeSvg("svg"), size));
  for (const step of steps) {
    for (const source of step.reads) {
      const edge = svg.appendChild(paint(makeSvg("path"), source.device));
      edge.setAttribute("d", route(source, step));
      edge.classList.toggle("crossing", source.device !== step.device);
      source.marks.push(edge);
      step.marks.push(edge);
    }
    step.box = $("canvas").appendChild(drawBox(step));
    step.marks.push(step.box);
  }
}

function describe(step) {
  const fact = (name, value) => make("p", "", make("span", "quiet", `${name} `), value);
  const kind = step.kind === "other" ? step.name : step.kind.replace("_", " ");
  const parts = [make("h2", "", `${kind} on ${step.device}`)];
  if (step.kind !== "kernel" && step.kind !== "other") parts.push(fact("Name", step.name));
  if (step.from) parts.push(fact("From", step.from));
  parts.push(fact("Result", `${step.type} ${step.type && "·"} ${formatBytes(step.bytes)}`));
  if (step.weight_bytes) parts.push(fact("Weights", formatBytes(step.weight_bytes)));
  if (step.ms) {
    parts.push(fact("Time", `${formatMs(step.ms)} · ${(100 * step.ms / totalMs).toFixed(1)}%`));
  }
  if (step.nodes.length) parts.push(make("h3", "", "Source nodes, and why they are here"));
  step.nodes.forEach((name, i) => {
    const reason = nodeNamed.get(name).reason;
    const isLastOfRun = reason !== nodeNamed.get(step.nodes[i + 1])?.reason;
    parts.push(make("div", "", name), ...(isLastOfRun ? [make("p", "quiet", reason)] : []));
  });
  for (const [heading, others] of [["Reads", step.reads], ["Read by", step.users]]) {
    if (others.length) parts.push(make("h3", "", heading));
    for (const other of others) {
      const link = make("p", "link", other.nodes.at(-1) ?? `${other.kind} ${other.name}`);
      link.onclick = () => reveal(other);
      parts.push(link);
    }
  }
  return parts;
}

let selected;

function select(step) {
  for (const mark of selected?.marks ?? []) mark.classList.remove("selected");
  for (const mark of step.marks) mark.classList.add("selected");
  selected = step;
  $("details").replaceChildren(...describe(step));
}

function reveal(step) {
  location.hash = "graph";
  showView();
  select(step);
  step.box.scrollIntoView({block: "center", inline: "nearest"});
}

// A column is its heading, a row's value in it, and how to print that. A click sorts by it.
function drawTable(view, items, stepOf, columns) {
  const rows = items.map((item) => {
    const cells = columns.map(([, value, format]) =>
        format ? make("td", "", format(value(item))) : make("td", "prose", value(item)));
    const row = paint(make("tr", "", ...cells), item.device);
    row.onclick = () => stepOf(item) && reveal(stepOf(item));
    return {item, row};
  });
  const body = make("tbody", "");
  const fill = () => rows.forEach(({row}) => body.append(row));
  const headings = columns.map(([title, value]) => {
    const heading = make("th", "", title);
    const order = (a, b) => typeof a === "number" ? b - a : a.localeCompare(b, "en", {numeric: true});
    heading.onclick = () => fill(rows.sort((a, b) => order(value(a.item), value(b.item))));
    return heading;
  });
  fill();
  document.querySelector(`[data-view=${view}]`)
      .append(make("table", "", make("thead", "", make("tr", "", ...headings)), body));
}

function drawTables() {
  drawTable("kernels", kernels, (step) => step, [
    ["Device", (step) => step.device, String],
    ...(totalMs ? [["Time", (step) => step.ms ?? 0, formatMs]] : []),
    ["Result", (step) => step.bytes, formatBytes],
    ["Weights", (step) => step.weight_bytes, formatBytes],
    ["Nodes", (step) => step.nodes.join(", ")],
  ]);
  drawTable("copies", steps.filter((step) => step.between_nodes), (step) => step, [
    ["From", (copy) => copy.from, String],
    ["To", (copy) => copy.device, String],
    ["Size", (copy) => copy.bytes, formatBytes],
    ["Value", (copy) => copy.name],
  ]);
  drawTable("nodes", model.nodes, (node) => steps[node.steps[0]], [
    ["Node", (node) => node.name],
    ["Device", (node) => node.device, String],
    ["Reason", (node) => node.reason],
  ]);
}

function showView() {
  const links = [...document.querySelectorAll("nav a")];
  const current = links.find((link) => link.hash === location.hash) ?? links[0];
  for (const link of links) link.classList.toggle("selected", link === current);
  for (const section of document.querySelectorAll("section")) {
    section.hidden = `#${section.dataset.view}` !== current.hash;
  }
  $("details").hidden = current !== links[0];
}

// Fades the steps and hides the rows that lack the text. Returns the steps that have it.
function search() {
  const wanted = $("search").value.toLowerCase();
  const has = (text) => text.toLowerCase().includes(wanted);
  for (const row of document.querySelectorAll("tbody tr")) row.hidden = !has(row.textContent);
  const found = new Set(steps.filter((step) => has(step.name) || step.nodes.some(has)));
  for (const step of steps) step.box.classList.toggle("unmatched", !found.has(step));
  $("found").textContent = wanted && counted(found.size, "step");
  return [...found];
}

drawHeader();
drawGraph();
drawTables();
showView();
if (kernels.length) select(kernels[0]);
window.onhashchange = showView;
$("search").oninput = search;
$("search").onkeydown = (event) => {
  const found = event.key === "Enter" ? search() : [];
  if (found.length) reveal(found.find((step) => step.index > selected?.index) ?? found[0]);
};
