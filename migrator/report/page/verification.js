// The verdicts of `migrate verify`, with their plots.

const STATUSES = ["mismatch", "error", "unverified", "match"];
const PLOT = { width: 860, height: 210, left: 58, right: 10, top: 10, bottom: 26 };

const shortNumber = (value) => (typeof value === "number" ? String(Number(value.toPrecision(3))) : value ?? "");
const smallNumber = (value) => (typeof value === "number" && value !== 0 ? value.toExponential(1) : String(value ?? ""));

/** Axes for `count` evenly spaced positions and values from `low` to `high`. */
function axes(count, low, high, ticks, tickLabel, [firstLabel, lastLabel]) {
  const { width, height, left, right, top, bottom } = PLOT;
  const step = (width - left - right) / count;
  const x = (index) => left + (index + 0.5) * step;
  const y = (value) => top + (height - top - bottom) * (1 - (value - low) / (high - low));
  const frame = element("svg", { viewBox: `0 0 ${width} ${height}`, role: "img" },
    ticks.map((tick) => [
      element("line.grid", { x1: left, x2: width - right, y1: y(tick), y2: y(tick) }),
      element("text", tickLabel(tick), { x: left - 8, y: y(tick) + 4, "text-anchor": "end" }),
    ]),
    element("text", firstLabel, { x: left, y: height - 8 }),
    element("text", lastLabel, { x: width - right, y: height - 8, "text-anchor": "end" }));
  return { frame, x, y, step };
}

/** A value that is missing or not finite leaves a gap. */
function curve(values, x, y) {
  const command = (index) => (Number.isFinite(values[index - 1]) ? "L" : "M");
  return values.map((value, index) => (Number.isFinite(value) ? `${command(index)}${x(index)} ${y(value)}` : "")).join("");
}

function layerPlot(layers) {
  const powers = layers.flatMap((layer) => [layer.error, layer.tolerance]).map(Math.log10).filter(Number.isFinite);
  const low = Math.floor(Math.min(...powers, -6)) - 1, high = Math.ceil(Math.max(...powers, low + 2));
  const stride = Math.ceil((high - low) / 6);
  const ticks = Array.from({ length: Math.floor((high - low) / stride) + 1 }, (_, index) => low + index * stride);
  const names = [layers[0], layers.at(-1)].map((layer) => layer.name || "whole module");
  const { frame, x, y, step } = axes(layers.length, low, high, ticks, (power) => `1e${power}`, names);
  const width = Math.min(step * 0.75, 36);
  for (const [index, layer] of layers.entries()) {
    const power = typeof layer.error === "number" ? Math.max(Math.log10(layer.error), low) : high;
    const height = Math.max(y(low) - y(power), 1.5);
    frame.append(element(`rect.${layer.error <= layer.tolerance ? "match" : "mismatch"}`,
      { x: x(index) - width / 2, y: y(low) - height, width, height },
      element("title", `${layer.name} (${layer.kind}): ${smallNumber(layer.error)}, allowed ${smallNumber(layer.tolerance)}`)));
  }
  frame.append(element("path.dashed.plain", { d: curve(layers.map((layer) => Math.log10(layer.tolerance)), x, y) }));
  const legend = element("div.legend", badge("match", "within tolerance"), badge("mismatch", "above"), badge("plain", "╌ tolerance"));
  return element("div.layers", element("h3", "Largest error of each layer, in the order of return"), frame, legend);
}

function lossPlot(losses, verification) {
  const values = [...losses.source, ...losses.port].filter(Number.isFinite);
  if (!values.length) return null;
  const low = values.reduce((a, b) => Math.min(a, b)), highest = values.reduce((a, b) => Math.max(a, b));
  const high = highest > low ? highest : low + 1;
  const count = Math.max(losses.source.length, losses.port.length);
  const ticks = [0, 1, 2, 3, 4].map((index) => low + (index * (high - low)) / 4);
  const { frame, x, y } = axes(count, low, high, ticks, shortNumber, ["step 1", `step ${count}`]);
  for (const [tone, dash, side] of [["marked", "", "source"], ["support", "dashed", "port"]]) {
    frame.append(element(`path.${tone}.${dash}`, { d: curve(losses[side], x, y) }));
    for (const [index, loss] of count <= 100 ? losses[side].entries() : []) {
      if (!Number.isFinite(loss)) continue;
      frame.append(element(`circle.${tone}`, { cx: x(index), cy: y(loss), r: dash ? 2 : 3.5 }, element("title", `step ${index + 1}: ${loss}`)));
    }
  }
  const legend = element("div.legend",
    badge("marked", `─ original, ${verification.source.framework}`), badge("support", `╌ port, ${verification.port.framework}`));
  return element("div.losses", element("h3", "Loss"), frame, legend);
}

function checkView(check, verification) {
  const section = (heading, content) => (content ? [element("h3", heading), content] : null);
  const place = check.location;
  const where = place && [
    place.submodule && `in ${place.submodule}`, place.function, place.step && `at step ${place.step}`,
    ...[place.source, place.port].map((line) => line && `${line.path}:${line.number}  ${line.text.trim()}`),
  ].filter(Boolean).join("\n");
  const differences = check.differences.map((each) => [each.what, smallNumber(each.error), smallNumber(each.tolerance), each.message]);
  const largest = check.largest_error === null ? "" : `, largest error ${smallNumber(check.largest_error)}`;
  return card([check.name, " ", badge(check.status, check.status)],
    check.reason ? element("p", check.reason) : null,
    element("div.faint", `${check.compared} values compared${largest}. Inputs: ${check.origin}.`),
    check.notes.map((note) => element("div.faint", note)),
    section("Where the two sides part", where && element("pre", where)),
    check.layers.length > 0 && layerPlot(check.layers),
    check.losses && lossPlot(check.losses, verification),
    section("Differences", differences.length > 0 && table(["Value", "Error", "Allowed", ""], differences)),
    section("Calls", check.inputs.length > 0 && element("pre", check.inputs.join("\n"))),
    section("Details", check.details && element("pre", check.details)),
    section("Run it alone", check.reproduce && element("pre", check.reproduce)));
}

function verdictCard(verification) {
  const side = (each) => `${each.framework} ${each.version} on ${each.device}`;
  const missed = Object.entries(verification.not_executed).map(([path, lines]) => `${path}: ${lines.join(", ")}`);
  const count = Object.values(verification.not_executed).flat().length;
  return card(["Verification ", verification.passed ? badge("match", "passed") : badge("mismatch", "not passed")],
    element("div.legend", STATUSES.map((status) => {
      const found = verification.checks.filter((check) => check.status === status).length;
      return found > 0 && badge(status, `${found} ${status}`);
    }), element("span.faint", `${side(verification.source)} against ${side(verification.port)}`)),
    verification.notes.map((note) => element("div.faint", note)),
    verification.marks.length > 0 && element("details", element("summary", `${verification.marks.length} marks, by what reached them in the original`),
      table(["Line", "Reached by", "Mark"], verification.marks.map(({ line, reached }) => [`${line.path}:${line.number}`, reached, line.text]))),
    count > 0 && element("details", element("summary", `${count} of ${verification.rewritten_lines} rewritten lines never ran`),
      element("pre", missed.join("\n"))));
}

function verificationView(verification, filter) {
  const list = element("div"), detail = element("div");
  const checks = STATUSES.flatMap((status) => verification.checks.filter((check) => check.status === status));
  const refresh = () => {
    const shown = checks.filter((check) => !filter.hidden.has(check.status) && mentions(filter, check.name));
    const buttons = shown.map((check) => element("button.item", element("span", check.name), badge(check.status, check.status), {
      onclick: (event) => { markCurrent(list, event.currentTarget); detail.replaceChildren(checkView(check, verification)); },
    }));
    list.replaceChildren(...buttons);
    detail.replaceChildren(element("p.faint", "No check matches."));
    buttons[0]?.click();
  };
  refresh();
  const controls = filterControls(filter, STATUSES.map((status) => [status, status, status]), "Check", refresh);
  return element("div.split", element("aside", controls, list), element("section", verdictCard(verification), detail));
}
