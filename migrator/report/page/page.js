// The frame of the page, the summary and the list of marks.

const { migration, verification } = JSON.parse(document.getElementById("data").textContent);
const ROWS_AT_ONCE = 500;
const filters = { changes: newFilter(), marks: newFilter(), verification: newFilter() };
const main = element("main"), nav = element("nav");

function showChanges(search, wanted) {
  filters.changes = { ...newFilter(), text: search };
  show("changes", wanted);
}

function summaryView() {
  const { sites } = migration;
  const total = sites.native + sites.support + sites.marked;
  const open = migration.findings.filter((finding) => !finding.note).length;
  const support = [...migration.support].sort((a, b) => b[1] - a[1]).map(([api, count, reason]) =>
    [element("button.link.mono", api, { onclick: () => showChanges(api) }), count, prose(reason)]);
  const leftOut = Object.entries(migration.leftOut).map(([path, reason]) => [element("code", path), reason]);
  return element("div.column",
    element("div.tiles",
      tile("", migration.filesChanged, `of ${migration.filesRead} files changed`),
      tile("native", sites.native, "native sites"),
      tile("support", sites.support, "support calls"),
      tile("marked", sites.marked, "marked sites"),
      tile(open ? "marked" : "native", open, "left for a person")),
    card(total ? `${Math.round((100 * sites.native) / total)}% of the sites are in the target's own spelling` : "No PyTorch code was found",
      element("div.bar", Object.entries(sites).map(([kind, count]) => count > 0 && element(`div.${kind}`, { style: `flex: ${count}` }))),
      element("span.faint", `Read as PyTorch ${migration.sourceVersion}`)),
    verification && verdictCard(verification),
    migration.native.length > 0 && card("Made from recorded facts", table(["", "Lines of the original"], migration.native.map(([label, text]) => [label, prose(text)]))),
    support.length > 0 && card("Why support code is called", table(["API", "Sites", "Difference"], support)),
    leftOut.length > 0 && card("Left out", table(["Path", "Reason"], leftOut)));
}

function marksView() {
  const filter = filters.marks, list = element("div");
  const paths = new Set(migration.files.map((file) => file.path));
  const row = (finding) => {
    const place = `${finding.path}:${finding.line}:${finding.column}`;
    const wanted = { path: finding.path, line: finding.path.endsWith(".ipynb") ? 0 : finding.line };
    return [
      element(`span.badge.${finding.note ? "plain" : "marked"}`, finding.code, { title: migration.titles[finding.code] }),
      paths.has(finding.path) ? element("button.link.mono", place, { onclick: () => showChanges("", wanted) }) : element("code", place),
      [prose(finding.message), element("div.faint", prose(finding.hint))],
    ];
  };
  const rowsFrom = (findings) => [
    table(["Code", "Place", "What to do"], findings.slice(0, ROWS_AT_ONCE).map(row)),
    findings.length > ROWS_AT_ONCE && fold("Show more", () => rowsFrom(findings.slice(ROWS_AT_ONCE))),
  ];
  const refresh = () => {
    const shown = migration.findings.filter((each) => !filter.hidden.has(each.code) && mentions(filter, `${each.path} ${each.message}`));
    list.replaceChildren(element("div", shown.length ? rowsFrom(shown) : element("p.faint", "Nothing to show.")));
  };
  refresh();
  const codes = [...new Set(migration.findings.map((finding) => finding.code))].sort();
  const controls = filterControls(filter, codes.map((code) => [code, code, "marked"]), "File or message", refresh);
  return element("div.column", card(null, controls, list));
}

const views = new Map([
  migration && ["summary", { label: "Summary", draw: summaryView }],
  migration && ["changes", { label: "Changes", count: migration.files.length, draw: (wanted) => changesView(migration, filters.changes, wanted) }],
  migration && ["marks", { label: "Marks", count: migration.findings.length, draw: marksView }],
  verification && ["verification", { label: "Verification", count: verification.checks.length, draw: () => verificationView(verification, filters.verification) }],
].filter(Boolean));

function show(name, wanted) {
  history.replaceState(null, "", `#${name}`);
  markCurrent(nav, views.get(name).button);
  main.replaceChildren(views.get(name).draw(wanted));
}

for (const [name, view] of views) {
  view.button = element("button", { id: `show-${name}`, onclick: () => show(name) }, view.label, "count" in view && [" ", badge("plain", view.count)]);
  nav.append(view.button);
}
const [subject, framework] = migration ? [migration.name, migration.target] : [verification.source.root.split("/").pop(), verification.port.framework];
document.title = `${subject} → ${framework}`;
document.body.append(element("header", element("h1", subject, element("span.faint", ` → ${framework}`)), nav), main);
show(views.has(location.hash.slice(1)) ? location.hash.slice(1) : views.keys().next().value);
