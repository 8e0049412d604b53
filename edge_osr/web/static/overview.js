// Every source's state in a few words, always in sight.

import { byId, counted, element, replaceIfChanged, setPill } from "./dom.js";

const MOST_SHOWN = 9;
const URGENCY = ["alarm", "warn", "", "good"];

/** A tone and a word or two. */
export function stateOf(source, { fault }) {
  if (fault === "learning") return ["", source.learned_share === null ? "Building" : "Learning"];
  if (fault === "ended") return ["warn", "Ended"];
  if (fault && !fault.startsWith("bundle_") && fault !== "other_proportions") return ["warn", "Not watching"];
  if (source.unknown) return ["alarm", "Unknown"];
  if (fault === "bundle_unusable") return ["warn", "Unusable"];
  return source.label ? ["good", source.label] : ["", "Waiting"];
}

export function showOverview(sources, health, problems) {
  const unknown = sources.filter((source) => source.unknown);
  if (unknown.length) setPill(byId("status"), "alarm", `Unknown at ${unknown.length > 1 ? counted(unknown.length, "source") : unknown[0].name}`);
  else if (problems) setPill(byId("status"), "warn", counted(problems, "problem"));
  else if (health.faults.length) setPill(byId("status"), "", "Learning");
  else setPill(byId("status"), sources.length ? "good" : "", sources.length ? "All is well" : "No sources");

  const states = sources.map((source) => [source.name, ...stateOf(source, health.sources[source.name])]);
  if (states.length > MOST_SHOWN) states.sort((one, other) => URGENCY.indexOf(one[1]) - URGENCY.indexOf(other[1]));
  const chip = (href, tone, ...words) =>
    element("li", {}, element("a", { href, className: `pill ${tone}` }, ...words.map((text) => element("span", {}, text))));
  const chips = states.slice(0, MOST_SHOWN).map(([name, tone, text]) => chip(`#source/${encodeURIComponent(name)}`, tone, `${name}: `, text));
  const rest = states.slice(MOST_SHOWN);
  if (rest.length) chips.push(chip("#live", rest[0][1], `${rest.length} more${rest[0][1] === "good" ? ", all well" : ""}`));
  replaceIfChanged(byId("overview"), chips);
}
