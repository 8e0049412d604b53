"""An open-set monitor for small devices: `load`, `score`, `build` and the scikit-learn estimators."""

import os
from importlib import import_module
from typing import Any

# ONNX Runtime reads this on import, and otherwise reports usage to its makers.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

# Resolved on first use, so that a monitor never pays for the training libraries.
_HOMES = {
    "EdgeOsrError": "errors",
    "load": "detector",
    "score": "app.scoring",
    "build": "training.build",
    "compare": "training.compare",
    "teach": "training.teach",
    "KOSNN": "training.estimators",
    "OpenSetClassifier": "training.estimators",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'edge_osr' has no attribute {name!r}")
    return getattr(import_module(f"edge_osr.{_HOMES[name]}"), name)
