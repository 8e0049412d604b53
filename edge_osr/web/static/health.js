// The health report in plain words.

import { byId, counted, duration, element, percent, replaceIfChanged } from "./dom.js";

const PARTS = { broker: "Broker", outbox: "Outbox", history: "History", disk: "Disk", lessons: "Lessons" };

/** Gives how many things need attention. */
export function showHealth(health) {
  const sources = Object.entries(health.sources);
  const parts = Object.entries(PARTS).map(([key, name]) => [name, health[key] ?? {}]);
  const notices = [...sources, ...parts]
    .filter(([, part]) => part.fault && part.fault !== "learning")
    .map(([name, part]) => [name, part.fault_detail]);
  for (const [name, source] of sources.filter(([, each]) => each.drifting)) {
    notices.push([name, `${percent(source.flagged_share)} of recent frames were flagged. If all is well, teach it what is now normal.`]);
  }
  const notice = ([name, text]) => element("p", { className: "notice" }, element("strong", {}, `${name}: `), text);
  replaceIfChanged(byId("faults"), notices.map(notice));

  const facts = [
    ...sources.map(([name, source]) => [name, sourceWords(source)]),
    ["Alerts", alertWords(health)],
    ["Disk", `${health.disk.free_mb.toLocaleString("en")} MB free. Events' pictures and clips take ${health.history.evidence_mb} MB.`],
    ["Running for", duration(health.uptime_s)],
  ];
  replaceIfChanged(byId("facts"), facts.flatMap(([name, text]) => [element("dt", {}, name), element("dd", {}, text)]));
  return notices.length;
}

function sourceWords(source) {
  return [
    `${counted(source.frames, "frame")}, ${counted(source.events, "event")}.`,
    source.lag_s > 2 && `${duration(source.lag_s)} behind.`,
    source.dropped && `${counted(source.dropped, "frame")} came too fast.`,
    source.skipped && `${counted(source.skipped, "bad frame")} skipped.`,
    source.bundle && `Bundle ${source.bundle}.`,
  ].filter(Boolean).join(" ");
}

function alertWords({ broker, outbox }) {
  if (!broker) return "No broker is set, so none leave this device.";
  return [
    broker.connected ? "The broker is connected." : "The broker is away.",
    `${broker.delivered} delivered, ${outbox.depth} waiting.`,
    outbox.dropped && `${outbox.dropped} lost because too many were waiting.`,
  ].filter(Boolean).join(" ");
}
