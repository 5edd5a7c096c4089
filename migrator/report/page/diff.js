// The file tree and the side-by-side view.

const KINDS = ["marked", "support", "native", "other"];
const CONTEXT_LINES = 2;
const EDITS_AT_ONCE = 250;
const MAX_COMPARED_TOKENS = 300;
const TOKEN = /#.*|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|[\p{L}\p{N}_]+|\s+|./gsu;
const KEYWORDS = new Set(
  ("and as assert async await break class continue def del elif else except False finally for from global " +
   "if import in is lambda None nonlocal not or pass raise return True try while with yield").split(" "));

function tokenClass(token) {
  if (token[0] === "#") return "comment";
  if (token[0] === '"' || token[0] === "'") return "string";
  if (/^\d/.test(token)) return "numeral";
  return KEYWORDS.has(token) ? "keyword" : "";
}

/** For each side, the indexes of the tokens that the other side lacks (longest common subsequence). */
function changedTokens(left, right) {
  const changed = [new Set(), new Set()];
  if (!left.length || !right.length || left.length + right.length > MAX_COMPARED_TOKENS) return changed;
  const common = Array.from({ length: left.length + 1 }, () => new Uint16Array(right.length + 1));
  for (let i = left.length - 1; i >= 0; i--)
    for (let j = right.length - 1; j >= 0; j--)
      common[i][j] = left[i] === right[j] ? common[i + 1][j + 1] + 1 : Math.max(common[i + 1][j], common[i][j + 1]);
  for (let i = 0, j = 0; i < left.length || j < right.length;) {
    if (left[i] === right[j]) { i++; j++; }
    else if (j === right.length || (i < left.length && common[i + 1][j] >= common[i][j + 1])) changed[0].add(i++);
    else changed[1].add(j++);
  }
  return changed;
}

/** Each side is `[number, text]`, or null where it has no line. */
function diffRow(...sides) {
  const tokens = sides.map((side) => side?.[1].match(TOKEN) ?? []);
  const differs = sides[0]?.[1] !== sides[1]?.[1];
  const changed = differs ? changedTokens(...tokens) : [new Set(), new Set()];
  return element("div.row", sides.map((side, which) => {
    const tone = side && differs ? ["removed", "added"][which] : "";
    const spans = tokens[which].map((token, index) => {
      const classes = [tokenClass(token), changed[which].has(index) && "changed"].filter(Boolean);
      return classes.length ? element(`span.${classes.join(".")}`, token) : token;
    });
    return [element(`span.number.${tone}`, side?.[0]), element(`span.${tone}`, spans)];
  }));
}

function editRows(file, edit, shift) {
  const rows = [];
  let old = edit.start, fresh = 0;
  while (old < edit.end || fresh < edit.lines.length) {
    const left = old < edit.end ? [old + 1, file.lines[old++]] : null;
    const right = fresh < edit.lines.length ? [edit.start + shift + fresh + 1, edit.lines[fresh++]] : null;
    rows.push(diffRow(left, right));
  }
  return rows;
}

function fold(label, expand) {
  const button = element("button.fold", label, { onclick: () => button.replaceWith(element("div", expand())) });
  return button;
}

/** The edits that `isShown` accepts. The others are folded with the unchanged lines around them. */
function diffView(migration, file, isShown, firstWanted = 0) {
  const reason = (why) => element(`div.why.${why.kind}`, element("b", prose(why.rule)), element("span.faint", prose(why.reason)));
  const pieces = [];  // One for each unchanged line and each edit. They are drawn only when needed.
  let line = 0, shift = 0;
  const addLinesUpTo = (end) => {
    for (; line < end; line++) {
      const [text, left, right] = [file.lines[line], line + 1, line + shift + 1];
      pieces.push({ draw: () => diffRow([left, text], [right, text]) });
    }
  };
  for (const edit of file.edits) {
    addLinesUpTo(edit.start);
    const itsShift = shift;
    const draw = () => element("div.edit", { "data-end": edit.end }, editRows(file, edit, itsShift),
      edit.why.map((index) => reason(migration.explanations[index])));
    pieces.push({ draw, shown: isShown(edit), start: edit.start });
    shift += edit.lines.length - (edit.end - edit.start);
    line = edit.end;
  }
  addLinesUpTo(file.lines.length);

  const isNear = (index) =>
    pieces.slice(Math.max(0, index - CONTEXT_LINES), index + CONTEXT_LINES + 1).some((piece) => piece.shown);
  const isOpen = (index) => pieces[index].shown ?? isNear(index);
  const drawFrom = (index) => {
    const nodes = [];
    for (let drawn = 0; index < pieces.length;) {
      const start = index;
      if (drawn >= EDITS_AT_ONCE && pieces[index].start > firstWanted) return [nodes, fold("Show more", () => drawFrom(start))];
      if (isOpen(index)) {
        drawn += Boolean(pieces[index].shown);
        nodes.push(pieces[index++].draw());
        continue;
      }
      while (index < pieces.length && !isOpen(index)) index++;
      const hidden = pieces.slice(start, index);
      const drawHidden = () => hidden.map((piece) => piece.draw());
      const isShort = hidden.length <= CONTEXT_LINES && hidden.every((piece) => piece.shown === undefined);
      nodes.push(isShort ? drawHidden() : fold(`⋯ ${hidden.length} more`, drawHidden));
    }
    return nodes;
  };
  return element("div.diff", drawFrom(0));
}

/** Nested folders from `[path parts, node]` pairs. */
function treeView(items) {
  const folders = new Map(), leaves = [];
  for (const [[first, ...rest], node] of items) {
    if (!rest.length) leaves.push(node);
    else if (folders.has(first)) folders.get(first).push([rest, node]);
    else folders.set(first, [[rest, node]]);
  }
  const branch = ([name, inner]) => element("details", { open: "" }, element("summary", name), treeView(inner));
  return [[...folders].map(branch), leaves];
}

function changesView(migration, filter, wanted) {
  const tree = element("div"), view = element("section");
  let current = migration.files.find((file) => file.path === wanted?.path);
  const isShown = (file, edit) => !filter.hidden.has(edit.kind) && (mentions(filter, file.path) ||
    edit.why.some((index) => mentions(filter, migration.explanations[index].rule)));
  const open = (file, button, line = 0) => {
    current = file;
    markCurrent(tree, button);
    view.replaceChildren(element("h2.mono", file.path), diffView(migration, file, (edit) => isShown(file, edit), line));
    view.scrollTop = 0;
    const edit = line && [...view.querySelectorAll(".edit")].find((node) => node.dataset.end >= line);
    if (edit) requestAnimationFrame(() => edit.scrollIntoView({ block: "center" }));
  };
  const refresh = (line) => {
    const buttons = new Map();
    for (const file of migration.files) {
      const edits = file.edits.filter((edit) => isShown(file, edit));
      if (!edits.length) continue;
      const tone = edits.some((edit) => edit.kind === "marked") ? "marked" : "plain";
      const button = element("button.item", element("span", file.path.split("/").pop()), badge(tone, edits.length),
        { onclick: () => open(file, button) });
      buttons.set(file, button);
    }
    tree.replaceChildren(element("div", treeView([...buttons].map(([file, button]) => [file.path.split("/"), button]))));
    const topmost = tree.querySelector(".item");
    const file = buttons.has(current) ? current : migration.files.find((each) => buttons.get(each) === topmost);
    if (file) open(file, buttons.get(file), line);
    else view.replaceChildren(element("p.faint", "No edit matches."));
  };
  refresh(wanted?.line);
  const controls = filterControls(filter, KINDS.map((kind) => [kind, kind, kind]), "File or API", refresh);
  return element("div.split", element("aside", controls, tree), view);
}
