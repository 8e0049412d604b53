"""Sources that the owner added, changed or removed on the page. The state folder keeps them, beside the settings."""

import logging
import os
import re
import threading
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from edge_osr.app.config import layered, read_flags, watch_settings
from edge_osr.bundle.previews import previews_path
from edge_osr.detector import Detector
from edge_osr.errors import EdgeOsrError
from edge_osr.frames import Box
from edge_osr.monitor.settings import MonitorSettings, WatchSettings
from edge_osr.pipeline import Pipeline
from edge_osr.sources.settings import describe, split_location
from edge_osr.store.kept_json import read_kept, write_kept
from edge_osr.text import short_hash

log = logging.getLogger(__name__)

MAX_SOURCES, MAX_MASKS = 256, 32
_KEYS = {"source", "learn", "fps", "roi", "masks"}
_LEARN_S = 300.0
_DEVICES = {
    "v4l2": r"/dev/(video\d+|v4l/[\w./:+-]+)",
    "serial": r"/dev/(tty[A-Z]+\d+|serial[\w./:+-]*|rfcomm\d+)",
}
Entry = dict[str, Any] | None
"""The settings that the page gave, or None for a source of the settings that it removed."""


class PageSources:
    def __init__(self, settings: MonitorSettings, state_folder: Path) -> None:
        self._configured = {watch.name: watch for watch in settings.watches}
        self._settings = settings
        self._folder = state_folder
        self._path = state_folder / "sources.json"
        self._entries: dict[str, Entry] = read_kept(self._path).get("sources", {})
        self._lock = threading.Lock()
        self.apply: Callable[[str, WatchSettings | None], None] = lambda *_: None
        self.detector_of: Callable[[str], Detector | None] = lambda _: None
        if not settings.web:  # A run without the page may be about something else. What was hidden stays so.
            self._entries = {
                name: {key: entry[key] for key in entry.keys() & {"roi", "masks"}}
                for name, entry in self._entries.items()
                if entry and name in self._configured
            }
        if changed := [name for name in self._entries if name in self._configured]:
            log.info(
                "The page has changed or removed %s. Delete %s to undo that.", ", ".join(changed), self._path
            )

    def watches(self) -> tuple[WatchSettings, ...]:
        entries: dict[str, Entry] = {name: {} for name in self._configured} | self._entries
        return tuple(filter(None, (self._watch(name, entry) for name, entry in entries.items())))

    def listing(self) -> list[dict[str, Any]]:
        """Without what may hold a password."""
        return [
            {
                "name": watch.name,
                "source": describe(watch.source.location),
                "fps": watch.source.fps,
                "learn": watch.learn_s,
                "roi": (self._entries.get(watch.name) or {}).get("roi"),
                "masks": (self._entries.get(watch.name) or {}).get("masks", []),
                "can_learn_again": self._is_learned(watch),
            }
            for watch in self.watches()
        ]

    def carry_out(self, fields: Mapping[str, Any]) -> None:
        """`action` is add, change, learn_again or remove. In a change, null takes a setting away."""
        action, name = fields.get("action"), read_flags({"name": fields.get("name")})["name"]
        given = {key: value for key, value in fields.items() if key not in ("action", "name")}
        if action not in ("add", "change", "learn_again", "remove") or given.keys() - _KEYS:
            raise EdgeOsrError(
                f"The page can add, change and remove sources, and set {', '.join(sorted(_KEYS))}."
            )
        with self._lock:
            present = {watch.name: watch for watch in self.watches()}
            if (name in present) == (action == "add"):
                raise EdgeOsrError(
                    f"There is {'already a' if name in present else 'no'} source named '{name}'."
                )
            if action == "add" and (len(present) >= MAX_SOURCES or "source" not in given):
                raise EdgeOsrError(
                    f"A new source needs an address, and the page adds none beyond {MAX_SOURCES}."
                )
            if action == "learn_again" and not self._is_learned(present[name]):
                raise EdgeOsrError(f"{name} has a bundle of your own. Build that again instead.")
            if action in ("change", "learn_again") and split_location(present[name].source.location)[0] in (
                "file",
                "stdin",
            ):
                raise EdgeOsrError(
                    f"{name} is a file or a pipe, and would lose its place. Change it in the settings."
                )
            merged = (self._entries.get(name) or {}) | given
            entry = (
                None
                if action == "remove"
                else {key: value for key, value in merged.items() if value is not None}
            )
            watch = self._watch(name, entry)
            if watch and "source" in given:
                _require_device(watch.source.location)
            if action != "remove" and not watch:
                raise EdgeOsrError("A source needs an address.")
            if action == "change" and watch and (detector := self.detector_of(name)):
                _require_something_to_watch(watch, detector, given.get("roi"))
            entries = self._entries | {name: entry}
            self._entries = {
                key: each for key, each in entries.items() if each is not None or key in self._configured
            }
            write_kept(self._path, {"sources": self._entries}, private=True)
            if action in ("learn_again", "remove") and self._is_learned(old := present[name]):
                self.apply(name, None)
                for path in (old.bundle, previews_path(old.bundle)):
                    path.unlink(missing_ok=True)
            self.apply(name, watch)

    def _is_learned(self, watch: WatchSettings) -> bool:
        return bool(watch.learn_s) and watch.bundle.parent == self._folder / "learned"

    def _watch(self, name: str, entry: Entry) -> WatchSettings | None:
        watch, values = self._configured.get(name), read_flags(entry or {})
        if entry is None or not (watch or "source" in values):
            return None
        if len(values.get("masks", ())) > MAX_MASKS:
            raise EdgeOsrError(f"A source takes up to {MAX_MASKS} masks.")
        if not watch:
            own = layered(
                dict(self._settings.for_every_source), {key: values[key] for key in values.keys() - {"roi"}}
            )
            watch = watch_settings({"learn": _LEARN_S, **own, "name": name}, self._settings.broker)
            kind = split_location(watch.source.location)[0]
            watch = replace(watch, bundle=self._folder / "learned" / f"{short_hash(name, kind)}.osr")
        elif "source" in values:  # The old address's login must not go to the new one.
            no_login: dict[str, Any] = dict.fromkeys(("username", "password_env", "password_file"))
            watch = replace(watch, source=replace(watch.source, location=values["source"], **no_login))
        masks = tuple(dict.fromkeys((*watch.rules.masks, *values.get("masks", ()))))
        return replace(
            watch,
            source=replace(watch.source, fps=values.get("fps", watch.source.fps)),
            rules=replace(watch.rules, roi=_narrowed(watch.rules.roi, values.get("roi")), masks=masks),
            learn_s=watch.learn_s and values.get("learn", watch.learn_s),
        )


def _narrowed(outer: Box | None, inner: Box | None) -> Box | None:
    """The page can only narrow a region. One that lies wholly outside leaves it as it is."""
    if not (outer and inner):
        return outer or inner
    left, top, right, bottom = *map(max, outer[:2], inner[:2]), *map(min, outer[2:], inner[2:])
    return (left, top, right, bottom) if left < right and top < bottom else outer


def _require_something_to_watch(watch: WatchSettings, detector: Detector, drawn: object) -> None:
    if drawn and (roi := watch.rules.roi) and _narrowed(detector.spec.roi, roi) != roi:
        raise EdgeOsrError("The region must lie within the one that the bundle was built with.")
    Pipeline(detector, watch.rules)  # Its reader refuses masks that leave nothing.


def _require_device(location: str) -> None:
    """Whoever has the page must not be able to read the device's files through it."""
    source_type, target = split_location(location)
    if source_type in _DEVICES:
        is_allowed = all(
            re.fullmatch(_DEVICES[source_type], each) for each in (target, os.path.realpath(target))
        )
    else:
        is_allowed = source_type in ("stream", "rpicam", "mic", "mqtt")
    if not is_allowed:
        raise EdgeOsrError(
            "The page takes only cameras, microphones, serial ports and MQTT topics, such as rtsp://HOST/PATH, "
            "/dev/video0, rpicam, mic, /dev/ttyUSB0 or mqtt://HOST/TOPIC."
        )
