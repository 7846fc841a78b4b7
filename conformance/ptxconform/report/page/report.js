"use strict";
// The address's fragment holds the filters and the open form, so that any view can be linked to.
// Text from the results only ever becomes text nodes.

const PAGE = 100;
const FILTERS = ["search", "verdict", "family", "evidence", "change"];
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const controls = byId("filters").elements;
const packed = new Map(data.details);
const unpacked = new Map();
const forms = data.rows.map(([name, ...places]) => {
  const cause = places.pop();
  const [family, opcode, verdict, evidence, note, change] = places.map((place) => data.words[place]);
  return { name, family, opcode, verdict, evidence, note, change, cause };
});
let matches = [];
let listed = null;

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter(Boolean));
  return node;
}

const slug = (verdict) => verdict.replace(" ", "-");
const badge = (verdict) => element("span", { className: `badge ${slug(verdict)}` }, verdict);
const number = (count) => count.toLocaleString("en");
const state = () => new URLSearchParams(location.hash.includes("=") ? location.hash.slice(1) : "");
const causeTitle = (cause) => byId(`cause-${cause}`)?.querySelector(".title").cloneNode(true);

function address(changes) {
  const next = state();
  for (const [key, value] of Object.entries(changes)) value ? next.set(key, value) : next.delete(key);
  return `#${String(next) || "search="}`;
}

// Each word must occur in the form or its note. A word with * is a glob over the whole form.
function searcher(text) {
  const tests = text.toLowerCase().split(/\s+/).filter(Boolean).map((word) => {
    if (!word.includes("*")) return (name, note) => name.includes(word) || note.includes(word);
    const [first, ...middle] = word.split("*");
    const last = middle.pop();
    return (name) => {
      let position = first.length;
      const inOrder = middle.every((part) => {
        const found = name.indexOf(part, position);
        position = found + part.length;
        return found >= 0;
      });
      return name.startsWith(first) && inOrder && name.slice(position).endsWith(last);
    };
  });
  return (form) => tests.every((test) => test(form.name.toLowerCase(), form.note.toLowerCase()));
}

function list(view) {
  const found = searcher(view.get("search") ?? "");
  const wanted = ["verdict", "family", "opcode", "evidence", "change", "cause"].filter((key) => view.get(key));
  const has = (form, key) =>
    key === "verdict" && view.get(key) === "failing" ? form.cause >= 0 : String(form[key]) === view.get(key);
  matches = forms.filter((form) => wanted.every((key) => has(form, key)) && found(form));
  for (const key of FILTERS) controls[key].value = view.get(key) ?? "";
  const scope = view.get("opcode") ? element("code", {}, view.get("opcode")) : causeTitle(view.get("cause"));
  byId("scope").replaceChildren(...(scope ? ["Only: ", scope] : []));
  byId("clear").hidden = matches.length === forms.length;
  byId("matches").textContent = `${number(matches.length)} of ${number(forms.length)}`;
  byId("rows").replaceChildren();
  listMore();
}

function listMore() {
  const rows = byId("rows");
  for (const form of matches.slice(rows.children.length, rows.children.length + PAGE)) {
    const link = element("a", { href: address({ form: form.name }) }, form.name);
    const cells = [[link], [badge(form.verdict), form.change && ` ${form.change}`], [form.note], [form.evidence]];
    const onclick = ({ target }) => void (target === link || link.click());
    rows.append(element("tr", { onclick }, ...cells.map((cell) => element("td", {}, ...cell))));
  }
  byId("more").hidden = rows.children.length === matches.length;
}

function detailsOf(family) {
  if (!unpacked.has(family)) {
    const bytes = Uint8Array.from(atob(packed.get(family)), (character) => character.charCodeAt(0));
    const stream = new Response(bytes).body.pipeThrough(new DecompressionStream("gzip"));
    unpacked.set(family, new Response(stream).json());
  }
  return unpacked.get(family);
}

const shown = (value) => `${value.name} = ${value.hex}${value.decoded && ` (${value.decoded})`}`;

function examplesTable(finding) {
  const headings = ["Row", "Operands", "Expected, then actual"].map((text) => element("th", {}, text));
  const rows = finding.examples.map((example) => {
    const near = example.ulps && Number.isSafeInteger(example.ulps);
    const remark = [near && `${number(example.ulps)} ulp away`, example.note].filter(Boolean).join("; ");
    return element("tr", {},
      element("td", {}, String(example.row)),
      element("td", {}, example.operands.map(shown).join("\n")),
      element("td", {}, shown(example.expected),
        element("div", { className: "actual" }, shown(example.actual)), element("small", {}, remark)));
  });
  const table = element("table", {}, element("thead", {}, element("tr", {}, ...headings)), element("tbody", {}, ...rows));
  return element("div", { className: `card scrolls ${slug(finding.verdict)}` }, table);
}

function findingView(finding, position) {
  const [first, ...printed] = finding.message.split("\n");
  const [before, ...after] = finding.instruction ? finding.ptx.split(finding.instruction) : [finding.ptx];
  const marked = after.flatMap((text) => [element("mark", {}, finding.instruction), text]);
  const folded = (title, open, ...text) =>
    element("details", { open }, element("summary", {}, title), element("pre", { className: "card" }, ...text));
  return element("section", {},
    element("h3", {}, `${finding.probe} `, badge(finding.verdict)),
    element("p", {}, [first, finding.symptom].filter(Boolean).join("; ")),
    finding.ignored.length && element("p", {}, `The output is the same without .${finding.ignored.join(" or .")}`),
    finding.examples.length && examplesTable(finding),
    finding.examples.length && element("p", {}, `Answers: ${finding.evidence}, from ${finding.origin}`),
    printed.length && folded("What the target printed", position === 0, printed.join("\n")),
    finding.ptx && folded("The probe", position === 0, before, ...marked));
}

async function openForm(name) {
  const dialog = byId("detail");
  const form = forms.find((each) => each.name === name);
  if (!form) return dialog.close();
  const detail = form.evidence ? (await detailsOf(form.family))[name] : { findings: [] };
  if (state().get("form") !== name) return;
  const facts = {
    Verdict: badge(form.verdict),
    "Likely cause": form.cause >= 0 && element("a", { href: `#cause=${form.cause}` }, causeTitle(form.cause)),
    Evidence: form.evidence,
    "Recorded on": detail.recorded_on?.join(", "),
    Probes: detail.probes && [number(detail.probes), detail.observation].filter(Boolean).join("; "),
    "Failing forms in use": detail.failing_forms?.join(", "),
    "Open questions": Object.keys(detail.unsettled ?? {}).join("; "),
    Contradictions: detail.contradictions?.join("; "),
    "Stale recordings": detail.stale?.join("; "),
    Conflicts: detail.conflicts?.join("; "),
    Reproduce: detail.reproduce && element("code", {}, detail.reproduce),
  };
  const pairs = Object.entries(facts).filter(([, value]) => value);
  byId("detail-name").textContent = name;
  byId("detail-body").replaceChildren(
    element("dl", {}, ...pairs.flatMap(([label, value]) => [element("dt", {}, label), element("dd", {}, value)])),
    ...detail.findings.map(findingView),
    detail.more ? element("p", {}, `And ${number(detail.more)} more of its probes, which the JSON results hold.`) : "");
  if (!dialog.open) dialog.showModal();
}

function show() {
  const view = state();
  const name = view.get("form");
  view.delete("form");
  view.delete("search", "");
  if (String(view) !== listed) list(view);
  listed = String(view);
  openForm(name);
  return view.size > 0 && !name;
}

function go(changes) {
  history.replaceState(null, "", address(changes));
  show();
}

function follow() {
  if (show()) byId("forms").scrollIntoView();
}

for (const key of FILTERS.slice(1)) {
  const values = new Set(forms.map((form) => form[key]).filter(Boolean));
  controls[key].append(...[...values].map((value) => new Option(value, value)));
  controls[key].hidden = values.size === 0;
}
byId("filters").addEventListener("input", ({ target }) =>
  go({ [target.name]: target.value, ...(target.name === "family" && { opcode: "" }) }));
byId("filters").addEventListener("submit", (event) => event.preventDefault());
byId("more").addEventListener("click", listMore);
byId("detail").addEventListener("close", ({ target }) => {
  if (state().get("form") === byId("detail-name").textContent && !target.open) go({ form: "" });
});
byId("detail").addEventListener("click", ({ target, clientX }) => {
  if (target === byId("detail") && clientX < target.offsetLeft) target.close();
});
// A link to the view that is already in the address changes nothing, but must still lead to the list.
addEventListener("click", ({ target }) => target.closest("a")?.hash === location.hash && follow());
addEventListener("hashchange", follow);
follow();
