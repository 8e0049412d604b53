"""The file of an event's vectors, with notes by which it can be grouped and taught without its bundle."""

from __future__ import annotations

import io
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from edge_osr.detector import Detector
from edge_osr.frames import Box
from edge_osr.readers.likeness import Look
from edge_osr.store.evidence import Evidence

UNREADABLE = (OSError, ValueError, KeyError, EOFError, BadZipFile)


@dataclass(frozen=True)
class EventNotes:
    features: str
    """Bundles that agree in this turn the same frame into the same vector."""
    base_bundle: str
    look: Look
    roi: Box | None
    """The part of the camera's picture that the evidence shows."""


def vectors_file(evidence: Evidence, features: str, roi: Box | None, base: Detector | None) -> bytes:
    """An .npz with `offset_s`, `p_value` and `vector`, one row a frame. `base` is the bundle without lessons."""
    base = base if base and base.features == features else None  # It may have been replaced since the event.
    samples = list(evidence.samples)
    if base:
        for skipped in evidence.skipped:
            vector = base.embedder.embed([skipped.vector])[0]
            if vector.shape != samples[0].vector.shape:
                break  # The event went on to hold cut-outs.
            samples.append(skipped._replace(vector=vector.astype(samples[0].vector.dtype)))
    offsets_s, p_values, vectors = zip(*sorted(samples, key=lambda each: each.offset_s), strict=True)
    file, stacked = io.BytesIO(), np.stack(vectors)
    look = base.reader.look(base.bundle, stacked) if base else Look(np.zeros(0), 0.0)
    notes = {"features": features, "base_bundle": base.id if base else "", "roi": roi or (), **look._asdict()}
    np.savez(file, offset_s=offsets_s, p_value=p_values, vector=stacked, **notes)
    return file.getvalue()


def read_notes(path: Path | None) -> EventNotes | None:
    """None where the file is gone or damaged."""
    try:
        return _read(path, path.stat().st_mtime_ns) if path else None
    except UNREADABLE:
        return None


@lru_cache(maxsize=512)
def _read(path: Path, _modified_ns: int) -> EventNotes:
    with path.open("rb") as file, np.load(file) as saved:
        look = Look(saved["centre"], float(saved["reach"]))
        roi = tuple(saved["roi"].tolist()) or None
        return EventNotes(str(saved["features"]), str(saved["base_bundle"]), look, roi)


def read_vectors(path: Path) -> np.ndarray:
    with path.open("rb") as file, np.load(file) as saved:
        vectors: np.ndarray = saved["vector"].astype(np.float32)
        return vectors
