"""Reads a monitor's settings from a TOML file, flags or both."""

from __future__ import annotations

import os
import tomllib
from collections import Counter
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

from edge_osr.app.options import MAX_NAME_LENGTH, OPTIONS, PATH, SOURCE_OPTIONS, SWITCH
from edge_osr.broker import BrokerSettings
from edge_osr.errors import EdgeOsrError, nearest_hint
from edge_osr.monitor.settings import MonitorSettings, WatchSettings
from edge_osr.readers.reader import WatchRules
from edge_osr.sources.settings import SourceSettings, default_name, describe, split_location
from edge_osr.store.state_folder import default_path
from edge_osr.text import short_hash

MAX_CONFIG_BYTES = 1_000_000
MAX_CONFIG_SOURCES = 900
"""An MQTT source holds one file descriptor, and a service has 1,024 for them, its files and its page."""
Values = dict[str, Any]
_SOURCE_KEYS = {option.name for option in SOURCE_OPTIONS}
_SOURCE_LOGIN_KEYS = ("username", "password_env", "password_file", "ca_file")


def load_settings(path: Path | None, flags: Mapping[str, Any] | None = None) -> MonitorSettings:
    """`path` is a TOML file or a bundle. Flags, by their TOML names, win over the file."""
    overrides = read_flags(flags or {})
    if path is None and "web" in overrides and not overrides.keys() & {"source", "learn", "bundle"}:
        return _assemble(overrides, [])
    if path is None:
        if "source" not in overrides or not overrides.keys() & {"learn", "bundle"}:
            raise EdgeOsrError("Give a CONFIG.toml, a BUNDLE with --source, or --learn 5m with --source.")
        return _assemble(overrides, [{}])
    suffix = path.suffix.lower()
    if suffix != ".toml" and (suffix == ".osr" or "source" in overrides):
        if "source" not in overrides:
            raise EdgeOsrError(f"{path} needs something to watch. Add --source with a file, URL or device.")
        return _assemble({"bundle": path} | overrides, [{}])
    try:
        shared, tables = _read_toml(path)
        if len(tables) > 1 and (single := overrides.keys() & {"source", "name", *_SOURCE_LOGIN_KEYS}):
            raise EdgeOsrError(f"has several sources, so {OPTIONS[min(single)].flag} is ambiguous. Edit it.")
        of_source = {key: value for key, value in overrides.items() if key in _SOURCE_KEYS}
        return _assemble(layered(shared, overrides), [layered(table, of_source) for table in tables])
    except EdgeOsrError as error:
        raise EdgeOsrError(f"{path}: {error}") from None


def read_flags(flags: Mapping[str, Any]) -> Values:
    return {key: _read_value(key, value, OPTIONS[key].flag) for key, value in flags.items()}


def broker_settings(values: Values) -> BrokerSettings | None:
    if "mqtt" not in values:
        return None
    details = {key.removeprefix("mqtt_"): value for key, value in values.items() if key.startswith("mqtt_")}
    return BrokerSettings(values["mqtt"], **details)


def source_settings(values: Values, broker: BrokerSettings | None = None) -> SourceSettings:
    others = _fields_of(SourceSettings, values)
    return SourceSettings(values["source"], rate_hz=values.get("rate"), broker=broker, **others)


def _read_value(key: str, value: Any, shown_as: str) -> Any:
    try:
        return OPTIONS[key].type.read(value)
    except (ValueError, TypeError, LookupError, OverflowError):
        # The value is not quoted, since it may be a password in the wrong place.
        raise EdgeOsrError(f"{shown_as} must be {OPTIONS[key].type.wanted}.") from None


def _read_toml(path: Path) -> tuple[Values, list[Values]]:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_CONFIG_BYTES + 1)
        if len(content) > MAX_CONFIG_BYTES:
            raise EdgeOsrError("is too large for a configuration. If it is a bundle, add --source.")
        document = tomllib.loads(content.decode("utf-8-sig"))
    except OSError as error:
        raise EdgeOsrError(f"{error.strerror}. Give a TOML file, or a bundle and --source.") from None
    except UnicodeError:
        raise EdgeOsrError("is not UTF-8 text. Save it as UTF-8, or for a bundle add --source.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise EdgeOsrError(f"is not valid TOML: {error}. Text needs quotes, and a key comes once.") from None
    if isinstance(document.get("source"), dict):
        document["source"] = [document["source"]]
    if not isinstance(document.get("source"), list):
        return _read_table(document, path.parent), [] if "web" in document and "source" not in document else [
            {}
        ]
    tables = document.pop("source")
    if not tables or not all(isinstance(table, dict) for table in tables):
        raise EdgeOsrError("source is a list. Give each source its own [[source]] table.")
    if len(tables) > MAX_CONFIG_SOURCES:
        raise EdgeOsrError(
            f"it has {len(tables)} sources, and a monitor takes up to {MAX_CONFIG_SOURCES}. "
            "Share them between two, each with its own device name."
        )
    shared = _read_table(document, path.parent)
    for key in shared.keys() & _SOURCE_LOGIN_KEYS:
        raise EdgeOsrError(f"{key} belongs in one [[source]] table. The broker's settings start with mqtt_.")
    sources = [_read_table(table, path.parent) for table in tables]
    for key in {key for source in sources for key in source} - _SOURCE_KEYS:
        raise EdgeOsrError(f"{key} is for the whole device. Move it above the first [[source]].")
    return shared, sources


def _read_table(table: Values, folder: Path) -> Values:
    values: Values = {}
    for written, value in table.items():
        key = written.replace("-", "_")
        negated = OPTIONS.get(key.removeprefix("no_")) if key.startswith("no_") else None
        if negated and negated.type is SWITCH:
            key, value = negated.name, not _read_value(negated.name, value, written)
        if key not in OPTIONS:
            raise EdgeOsrError(f"'{written}' is not a setting. {nearest_hint(key, OPTIONS)}")
        if key in values:
            raise EdgeOsrError(f"{key} is set twice. Keep one.")
        if isinstance(value, dict):
            raise EdgeOsrError(f"[{written}] is not a table. Write {key} = ... above the first [[source]].")
        values[key] = _read_value(key, value, written)
        if OPTIONS[key].type is PATH:
            values[key] = folder / values[key]
    if "source" in values:
        values["source"] = _locate(values["source"], folder)
    return values


def _locate(location: str, folder: Path) -> str:
    """A source that is a path counts from the TOML file's folder."""
    source_type, target = split_location(location)
    if source_type == "file":
        return str(folder / PATH.read(target))
    if source_type == "watch":
        return f"watch:{folder / PATH.read(target)}"
    return location


def layered(under: Values, over: Values) -> Values:
    """The upper settings win, but masks add up: what was hidden anywhere stays hidden."""
    masks = tuple(dict.fromkeys((*under.get("masks", ()), *over.get("masks", ()))))
    return under | over | ({"masks": masks} if masks else {})


def _fields_of(settings_class: type, values: Values) -> Values:
    return {each.name: values[each.name] for each in fields(settings_class) if each.name in values}


def _assemble(shared: Values, tables: list[Values]) -> MonitorSettings:
    broker = broker_settings(shared)
    if broker and broker.topic:
        raise EdgeOsrError("mqtt has a path after its host. Remove it: topics always start with edge-osr/.")
    if not broker:
        for key in (key for key in shared if key.startswith("mqtt_")):
            raise EdgeOsrError(f"{key} is set, but no broker is. Add mqtt with its URL.")
    if shared.get("commands") and (not broker or broker.protocol != "5"):
        raise EdgeOsrError(
            "commands needs a broker, and MQTT 5: under 3.1.1 a retained command looks like any other. "
            "Set mqtt, and leave out mqtt_protocol."
        )
    watches = tuple(watch_settings(layered(shared, table), broker) for table in tables)
    for name, count in Counter(watch.name for watch in watches).items():
        if count > 1:
            raise EdgeOsrError(f"{count} sources are named '{name}'. Give each its own name.")
    inherited = shared.keys() & _SOURCE_KEYS - {"bundle", "name", "fast"} if "source" not in shared else set()
    for_every_source = {key: shared[key] for key in inherited}
    return MonitorSettings(
        watches, broker, for_every_source=for_every_source, **_fields_of(MonitorSettings, shared)
    )


def watch_settings(values: Values, broker: BrokerSettings | None) -> WatchSettings:
    for key in ("source",) if "learn" in values else ("source", "bundle"):
        if key not in values:
            raise EdgeOsrError(f'a source has no {key}. Add {key} = "...": {OPTIONS[key].help}.')
    location = values["source"]
    if "://" not in location:
        for key in values.keys() & _SOURCE_LOGIN_KEYS:
            raise EdgeOsrError(f"{key} is for a source with a URL. The broker's settings start with mqtt_.")
    source = source_settings(values, broker)
    name = values.get("name") or default_name(location)[:MAX_NAME_LENGTH].encode(errors="replace").decode()
    rules = WatchRules(**_fields_of(WatchRules, values))
    if "learn" in values and split_location(location)[0] == "stdin":
        raise EdgeOsrError(
            "learn opens its source twice, which standard input cannot do. Record and build instead."
        )
    state = values.get("state_dir") or default_path(values.get("device"))
    learned = state / "learned" / f"{short_hash(name, describe(location), rules.roi, rules.masks)}.osr"
    bundle = values.get("bundle", learned)
    if "learn" in values and not bundle.exists() and not os.access(bundle.parent, os.W_OK):
        bundle = learned  # As under systemd, which lets the monitor write only to its state folder.
    return WatchSettings(name, bundle, source, rules, learn_s=values.get("learn"))
