// @ts-check
"use strict";

/**
 * What `html.rs` writes.
 * @typedef {{file: string, line: number, column: number}} Place
 * @typedef {{text: string, location?: Place, values?: Record<string, string>}} Note
 * @typedef {{message: string, from: number, to: number, sent: number, delivered: number[], lost: number | null}} Flight
 * @typedef {{number: number, kind: string, headline?: string, label?: string, changes?: string[], effects?: string[], lane?: number | null,
 *   fails?: boolean, sites: number[], values: [number, Record<string, string>][], inFlight: number[]}} Row
 * @typedef {{notes: Note[], lanes: {name: string, drawn: boolean}[], rows: Row[], flights: Flight[],
 *   loopStart?: number | null}} Trace
 * @typedef {{name: string, kind: string, verdict: string, remark: string, description: string | null,
 *   expected: string | null, code: number, formula: Note | null, trace: Trace | null}} Property
 * @typedef {{name: string, pieces: [string, number | null, boolean][]}} SourceFile
 * @typedef {{file: string, setup: string, summary: string, properties: Property[], warnings: Note[], inferred: string[],
 *   loopInvariants: Note[], code: number, cuts: number | null, bounds: Note[], isComplete: boolean, missed: Note[] | null,
 *   files: SourceFile[], ran: boolean[] | null}} Run
 */

const ROW = 36, GUTTER = 76, CHARACTER = 7.3;

/** By exit code: the word for a result, and its class. @type {Record<number, [string, string]>} */
const RESULTS = { 0: ["ok", "holds"], 1: ["FAILED", "violated"], 3: ["unknown", "unknown"] };

/** @param {string} id */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/**
 * The one way in which text enters the page: strings become text nodes.
 * @template {Element} E
 * @param {E} node @param {Record<string, string | number>} attributes @param {(Node | string)[]} children
 */
function fill(node, attributes, children) {
  Object.entries(attributes).forEach(([name, value]) => node.setAttribute(name, String(value)));
  children.forEach((child) => node.append(child));
  return node;
}

/** @param {string} tag @param {string} classes @param {(Node | string)[]} children */
const html = (tag, classes, ...children) => fill(document.createElement(tag), { class: classes }, children);

/** @param {string} tag @param {Record<string, string | number>} attributes @param {(Node | string)[]} children */
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** @param {string} name @param {Element[]} chosen Gives a class to these alone, and takes it from all that had it. */
function mark(name, chosen, within = document.body) {
  within.querySelectorAll("." + name).forEach((node) => node.classList.remove(name));
  chosen.forEach((node) => node.classList.add(name));
}

/** Scrolls a pane, and nothing around it, until a node is in view. @param {string} id @param {Element | null | undefined} node */
function reveal(id, node, margin = 0) {
  if (!node) return;
  const pane = byId(id), outer = pane.getBoundingClientRect(), inner = node.getBoundingClientRect();
  if (inner.top >= outer.top + margin && inner.bottom <= outer.top + pane.clientHeight) return;
  pane.scrollTop += inner.top - outer.top - Math.max(margin, (pane.clientHeight + margin - inner.height) / 2);
}

/** @type {Map<string, HTMLElement[]>} The lines of each file that is shown. */
const sourceLines = new Map();

/** A reference to a line, which goes there. @param {Place | null | undefined} place */
function link(place, open = () => {}) {
  if (!place) return "";
  const node = html("button", "place", `${place.file}:${place.line}`);
  node.addEventListener("click", () => {
    open();
    const line = sourceLines.get(place.file)?.[place.line - 1];
    mark("sought", line ? [line] : []);
    reveal("source", line);
  });
  return node;
}

/** @param {string} text What stands between backticks is code. */
const prose = (text) => text.split("`").map((part, at) => (at % 2 ? html("b", "mono", part) : part));

/** @param {Run} run What did not run, as far as the search can tell. */
function coverage({ missed, isComplete, cuts }) {
  if (!missed) return [];
  const words = missed.length === 0 ? "Every handler and branch ran."
    : !isComplete ? "Not every state was searched. These had not run, and still may:" : cuts ? "These never ran within the bounds:" : "These never ran:";
  const items = missed.map(({ text, location }) => html("li", "", link(location), " ", ...prose(text)));
  return [html("div", "coverage", html("p", "dim", words), html("ul", "", ...items))];
}

/** @param {Run} run @param {Note[]} notes @returns {Map<number, Element[]>} the pieces of text of each site */
function showSource(run, notes) {
  const sites = new Map();
  byId("source").replaceChildren(...coverage(run));
  sourceLines.clear();
  for (const file of run.files) {
    const lines = [html("div", "line mono")];
    for (const [text, site, matters] of file.pieces) {
      text.split("\n").forEach((part, at) => {
        if (at > 0) lines.push(html("div", "line mono"));
        const indent = at > 0 ? part.length - part.trimStart().length : 0;
        const piece = html("span", site !== null && matters && run.ran && !run.ran[site] ? (run.isComplete ? "never" : "unseen") : "", part.slice(indent));
        lines[lines.length - 1].append(part.slice(0, indent), piece);
        if (site !== null) (sites.get(site) ?? sites.set(site, []).get(site)).push(piece);
      });
    }
    lines.forEach((line, at) => (line.dataset.number = String(at + 1)));
    const blamed = notes.flatMap(({ location }) => (location?.file === file.name ? [lines[location.line - 1]] : []));
    blamed.forEach((line) => line?.classList.add("blamed"));
    sourceLines.set(file.name, lines);
    fill(byId("source"), {}, [html("h2", "", file.name), ...lines]);
  }
  return sites;
}

/** Each name with its actor's part cut as short as tells it from the others'. @param {string[]} names */
function abbreviated(names) {
  const parts = names.map((name) => name.split(/(?=\[)/));
  return parts.map(([actor, index = ""]) => {
    let length = 1;
    while (length < actor.length && parts.some(([other]) => other !== actor && other.startsWith(actor.slice(0, length)))) length++;
    return actor.slice(0, length) + index;
  });
}

/**
 * @param {Trace} trace @param {(row: number) => void} go
 * @returns {Element[][]} for each row: its band, then the arrows that start or end in it
 */
function drawDiagram(trace, go) {
  const drawn = trace.lanes.flatMap((lane, instance) => (lane.drawn ? [instance] : []));
  const room = byId("diagram").clientWidth - 16;
  const names = drawn.map((instance) => trace.lanes[instance].name), short = abbreviated(names);
  const widest = (/** @type {string[]} */ texts) => texts.reduce((most, text) => Math.max(most, text.length), 0) * CHARACTER;
  const laneWidth = Math.max(40, widest(short) + 8, Math.min(widest(names) + 20, 130, (room - 330) / drawn.length));
  // The words stand in a column of their own, where no arrow crosses them.
  const column = GUTTER + laneWidth * (drawn.length - 1) + 44;
  const width = Math.max(room, column + 300), height = ROW * trace.rows.length + 10, space = width - column;
  const x = (/** @type {number} */ instance) => GUTTER + laneWidth * drawn.indexOf(instance);
  const y = (/** @type {number} */ row) => ROW * row + 13;
  const clipped = (/** @type {string} */ text, /** @type {number} */ space) =>
    text.length * CHARACTER <= space ? text : text.slice(0, Math.floor(space / CHARACTER) - 1) + "…";
  const text = (/** @type {number} */ x, /** @type {number} */ y, /** @type {string} */ classes, /** @type {string} */ words) =>
    svg("text", { x, y, class: classes }, words);

  const loopStart = trace.loopStart ?? Infinity, labels = svg("g", {}), lines = svg("g", {});
  const parts = trace.rows.map((row, at) => {
    const band = svg("rect", { class: row.number > loopStart ? "row loop" : "row", y: ROW * at, width: "100%", height: ROW },
      svg("title", {}, [row.headline ?? "", ...(row.effects ?? []), ...(row.changes ?? [])].join("\n")));
    band.addEventListener("click", () => go(at));
    labels.append(text(8, y(at) + 4, "dim", String(row.number)));
    const tone = row.fails || row.kind === "crash" || row.kind === "drop" ? "bad" : "";
    const words = (row.number === loopStart + 1 ? "↻ for ever: " : "") + (row.label ?? "") + (row.fails ? ", and fails" : "");
    labels.append(text(column, y(at) + 3, tone || (row.number === loopStart + 1 ? "loop" : ""), clipped(words, space)),
      text(column, y(at) + 17, "dim", clipped([...(row.effects ?? []), ...(row.changes ?? [])].join(", ").replace("behavior = ", ""), space * 1.08)));
    if (row.number > loopStart) labels.append(svg("rect", { class: "looping", y: ROW * at, width: 4, height: ROW }));
    if (typeof row.lane === "number" && row.kind !== "drop") {
      const left = x(row.lane), sign = { crash: "✕", restart: "↺" }[row.kind];
      labels.append(sign ? text(left, y(at) + 7, "sign " + tone, sign)
        : row.kind === "action" ? svg("rect", { class: "dot " + tone, x: left - 4, y: y(at) - 4, width: 8, height: 8 })
        : svg("circle", { class: "dot " + tone, cx: left, cy: y(at), r: 4 }));
    }
    return [band];
  });

  for (const instance of drawn) {
    let since = -1, isDead = false;
    const until = (/** @type {number} */ end) => since >= 0 &&
      lines.append(svg("line", { class: isDead ? "life dead" : "life", x1: x(instance), x2: x(instance), y1: since, y2: end }));
    trace.rows.forEach((row, at) => {
      const values = row.values.find(([own]) => own === instance)?.[1];
      if (values && (since < 0 || isDead !== (values.alive === "false"))) {
        until(y(at));
        [since, isDead] = [at && y(at), values.alive === "false"];
      }
    });
    until(height);
  }

  for (const flight of trace.flights.filter(({ from, to }) => drawn.includes(from) && drawn.includes(to))) {
    const x1 = x(flight.from), y1 = y(flight.sent), way = Math.sign(x(flight.to) - x1) || -1;
    /** @param {string} classes @param {number} row @param {number} x2 @param {number} y2 */
    const arrow = (classes, row, x2, y2) => {
      const bend = flight.from === flight.to ? `C ${x1 - 30} ${y1} ${x1 - 30} ${y2}` : "L";
      const path = svg("path", { class: "flight " + classes, d: `M ${x1} ${y1} ${bend} ${x2} ${y2}` });
      if (classes !== "lost") path.setAttribute("marker-end", "url(#tip)");
      lines.append(path);
      new Set([flight.sent, row]).forEach((own) => parts[own].push(path));
    };
    flight.delivered.forEach((row, nth) => arrow(nth > 0 ? "copy" : "", row, x(flight.to) - way * 6, y(row) - 2));
    if (flight.lost !== null && (flight.delivered.length === 0 || trace.rows[flight.lost].kind === "drop")) {
      const end = x(flight.to) - (flight.from === flight.to ? 16 : way * 14), isDrop = trace.rows[flight.lost].kind === "drop";
      const level = y(flight.lost) + (isDrop ? 0 : 14);
      arrow("lost", flight.lost, end, level);
      labels.append(text(end - 4, level + 4, "bad", "✕"));
    } else if (flight.delivered.length === 0) {
      // Still on its way at the end.
      arrow("pending", flight.sent, x1 + way * 24, y1 + 12);
    }
  }

  const tip = svg("marker", { id: "tip", viewBox: "0 0 8 8", refX: 7, refY: 4, markerWidth: 9, markerHeight: 9, markerUnits: "userSpaceOnUse", orient: "auto" },
    svg("path", { d: "M0 0 L8 4 L0 8 z" }));
  const heads = drawn.map((instance, at) => text(x(instance), 19, "head", names[at].length * CHARACTER <= laneWidth ? names[at] : short[at]));
  byId("diagram").replaceChildren(
    svg("svg", { class: "heads", width, height: 28 }, ...heads),
    svg("svg", { width, height }, tip, fill(svg("g", {}), {}, parts.map(([band]) => band)), lines, labels));
  return parts;
}

/** @param {Trace} trace @param {number} at Shows the variables and messages after a row, and what that row changed. */
function showState(trace, at) {
  const valuesAt = (/** @type {number} */ last) => new Map(trace.rows.slice(0, last + 1).flatMap((row) => row.values));
  const before = valuesAt(Math.max(at - 1, 0)), row = trace.rows[at];
  const actors = [...valuesAt(at)].sort(([a], [b]) => a - b).map(([instance, values]) => {
    const variables = Object.entries(values).map(([name, value]) => {
      const old = before.get(instance)?.[name], was = old !== undefined && old !== value && old.length < 24 ? [html("s", "dim", old), " "] : [];
      return html("code", old === value ? "variable" : "variable changed", html("span", "dim", name + " = "), ...was, value);
    });
    return html("tr", "", html("th", instance === row.lane ? "now" : "", trace.lanes[instance].name), html("td", "", ...variables));
  });
  const queues = new Map();
  for (const flight of row.inFlight.map((id) => trace.flights[id])) {
    const ends = `${trace.lanes[flight.from].name} → ${trace.lanes[flight.to].name}`;
    const message = html("code", at > 0 && flight.sent === at ? "variable changed" : "variable", flight.message);
    (queues.get(ends) ?? queues.set(ends, html("td", "")).get(ends)).append(message);
  }
  byId("state").replaceChildren(
    html("h2", "", row.number === 0 ? "State at the start" : row.fails ? "State before the step that fails" : `State after step ${row.number}`),
    ...(row.effects ?? []).map((effect) => html("p", "effect mono", effect)),
    html("table", "", ...actors),
    html("h2", "", queues.size > 0 ? "In flight" : "Nothing in flight"),
    html("table", "", ...[...queues].map(([ends, cell]) => html("tr", "", html("th", "dim", ends), cell))));
}

/** @param {Run} run @param {Property} property Why a property is only `bounded`. */
function boundedBy({ cuts, bounds }, { verdict }) {
  if (verdict !== "bounded" || !cuts) return [];
  const steps = cuts === 1 ? "1 step was" : `${cuts} steps were`, causes = (bounds.length > 0 ? "a bound, " : "") + "a failure or the limit on spawning";
  return [html("p", "why", `No violation was found, but ${steps} cut by ${causes}, and what follows was not searched.`),
    ...bounds.map(({ text, location }) => html("p", "why", "bound", html("code", "", text), link(location)))];
}

/** @param {Run} run @param {Property} property */
function showHeader(run, property) {
  const { name, verdict, trace, description, remark, expected, code, formula } = property;
  const word = verdict === "holds" && trace ? "is reached" : verdict === "holds" ? verdict : "is " + verdict.replace("-", " ");
  const expectation = !expected ? "" : code === 0 ? ", as expected" : `, but ${expected} is expected`;
  byId("title").replaceChildren(name + " ", html("span", tone(property), word + expectation));
  byId("formula").replaceChildren(...(formula ? [html("code", "", formula.text), link(formula.location)] : []));
  const induction = verdict === "not-inductive" && trace?.rows.length
    ? "This start satisfies the proved invariants, but may not be reachable. If it is not, add an invariant that rules it out." : "";
  const remarks = [...new Set([description, remark, induction])].flatMap((text) => (text ? [html("p", "dim", text)] : []));
  const notes = (trace?.notes ?? []).map((note) =>
    html("p", "", ...prose(note.text),
      ...Object.entries(note.values ?? {}).map(([name, value]) => html("code", "value", `${name} = ${value}`)), link(note.location)));
  byId("notes").replaceChildren(...remarks, ...boundedBy(run, property), ...notes);
}

/** @param {Property} property The class that colours it: by what it does to the result, or else by its verdict. */
const tone = ({ code, expected, verdict }) => (code !== 0 || expected ? RESULTS[code][1] : verdict);

/** @type {Run[]} */
const runs = JSON.parse(byId("data").textContent ?? "[]");

/** @typedef {{run: number, property: Property, button: HTMLElement}} Entry */
/** @type {Entry[]} */
const entries = [];

/** @type {Entry | undefined} */
let shown;

/** @type {(row: (now: number) => number) => void} Moves within the trace that is shown. */
let move = () => {};

/** Draws it again, for another size of window. */
let redraw = () => {};

/** @param {Entry} entry @param {number} step The number of the step to show. Past the last, it is the last. */
function select(entry, step = Infinity) {
  const { property } = entry, run = runs[entry.run];
  const trace = property.trace, sites = showSource(run, trace?.notes ?? []);
  const remember = (/** @type {Record<string, string>} */ more) =>
    history.replaceState(null, "", "#" + new URLSearchParams({ run: String(entry.run + 1), property: property.name, ...more }));
  shown = entry;
  entries.forEach(({ button }) => button.setAttribute("aria-current", String(button === entry.button)));
  showHeader(run, property);
  byId("run").hidden = byId("state").hidden = !trace?.rows.length;
  move = redraw = () => {};
  reveal("verdicts", entry.button);
  if (!trace?.rows.length) {
    remember({});
    return reveal("source", document.querySelector(".blamed"));
  }
  let now = 0;
  /** @type {Element[][]} */
  let parts = [];
  const last = trace.rows.length - 1;
  move = (to) => {
    now = Math.max(0, Math.min(last, to(now)));
    const row = trace.rows[now], running = row.sites.flatMap((site) => sites.get(site) ?? []);
    byId("position").textContent = `${row.number} of ${trace.rows[last].number}`;
    byId("headline").textContent = row.headline ?? (row.number > 0 ? "the earlier steps are left out" : "the start");
    mark("now", parts[now], byId("diagram"));
    mark("running", running);
    showState(trace, now);
    reveal("diagram", parts[now][0], ROW);
    reveal("state", byId("state").querySelector(".effect, .changed"));
    reveal("source", running[0]?.parentElement);
    remember({ step: String(row.number) });
  };
  redraw = () => {
    parts = drawDiagram(trace, (at) => move(() => at));
    move((now) => now);
  };
  now = step - trace.rows[0].number;
  redraw();
}

/** Shows what the address names. Failing that: the first surprise, or else the first trace. */
function followAddress() {
  const address = new URLSearchParams(location.hash.slice(1));
  const named = entries.find(({ run, property }) => String(run + 1) === address.get("run") && property.name === address.get("property"));
  const step = Number.parseInt(address.get("step") ?? "");
  const rank = (/** @type {Entry} */ { property }) => 2 * [1, 3, 0].indexOf(property.code) + (property.trace ? 0 : 1);
  const entry = named ?? [...entries].sort((a, b) => rank(a) - rank(b))[0];
  if (entry) select(entry, named && step >= 0 ? step : Infinity);
}

/** @param {Run} run @param {number} number */
function listRun(run, number) {
  const [word, classes] = RESULTS[run.code];
  const own = run.properties.map((property) => {
    const { name, verdict, trace, code, expected } = property;
    const words = (code !== 0 ? "! " : expected ? "✓ " : "") + verdict + (trace ? " ›" : "");
    const button = html("button", code !== 0 ? "surprise" : "", html("span", "", name), html("span", tone(property), words));
    const entry = { run: number, property, button };
    button.title = property.kind + (expected ? `, expected: ${expected}` : "");
    button.addEventListener("click", () => select(entry));
    return entry;
  });
  entries.push(...own);
  const open = () => void (shown?.run !== number && own[0] && select(own[0]));
  const placed = (/** @type {string} */ classes) => (/** @type {Note} */ note) => html("p", classes, note.text, link(note.location, open));
  fill(byId("verdicts"), {}, [html("h2", "", html("span", classes, word), " " + run.file), html("p", "dim", run.setup),
    ...own.map(({ button }) => button), html("p", "dim", run.summary.replace(/^no .*\n?/gm, "")),
    ...run.inferred.map((text) => html("p", "mono", text)), ...run.loopInvariants.map(placed("mono")), ...run.warnings.map(placed("warning"))]);
}

function start() {
  const [word, classes] = RESULTS[[1, 3].find((code) => runs.some((run) => run.code === code)) ?? 0];
  const passed = runs.filter((run) => run.code === 0).length;
  fill(byId("result"), { class: classes }, [runs.length > 1 ? `${word}: ${passed} of ${runs.length} runs are ok` : word]);
  runs.forEach(listRun);
  document.title = runs.length === 1 ? `${runs[0].file}: actproof` : document.title;
  /** @type {[string, string[], (now: number) => number][]} */
  const moves = [["first", ["Home"], () => 0], ["back", ["ArrowLeft", "ArrowUp"], (now) => now - 1],
    ["forward", ["ArrowRight", "ArrowDown"], (now) => now + 1], ["last", ["End"], () => Infinity]];
  for (const [id, keys, to] of moves) {
    byId(id).addEventListener("click", () => move(to));
    addEventListener("keydown", (event) => {
      if (!keys.includes(event.key) || event.altKey || event.metaKey || event.ctrlKey || byId("run").hidden) return;
      event.preventDefault();
      move(to);
    });
  }
  addEventListener("resize", () => redraw());
  addEventListener("hashchange", followAddress);
  followAddress();
}

start();
