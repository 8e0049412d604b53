"""Runs a function in a child process, for work that is too heavy for the monitor's own."""

from __future__ import annotations

import ctypes
import json
import logging
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from edge_osr.errors import EdgeOsrError, describe_error
from edge_osr.redact import RedactingFormatter

_FRUGAL = {
    # Else glibc keeps what is freed, and for each thread apart: mallopt(3).
    "MALLOC_ARENA_MAX": "1",
    "MALLOC_MMAP_THRESHOLD_": str(128 * 1024),
    # That way of downloading is made for large machines and large files.
    "HF_HUB_DISABLE_XET": "1",
}


class ChildRunner:
    """One call at a time, each in a new process, which ends as soon as this one does."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._stopped = False

    def run(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """The function and its arguments must pickle, and its result must be JSON."""
        give_back_free_memory()
        with self._lock:
            if self._stopped:
                raise EdgeOsrError("The monitor is stopping.")
            # -P: a file in the working folder must not stand in for a library.
            # In its own session, Ctrl-C does not reach it.
            process = self._process = subprocess.Popen(
                (sys.executable, "-P", "-m", __name__),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                start_new_session=True,
                env=_FRUGAL | os.environ,
            )
        assert process.stdin and process.stdout
        answer = b""
        with suppress(BrokenPipeError), process:
            # Not on the command line, since they may hold a password.
            pickle.dump((function, arguments), process.stdin)
            process.stdin.flush()
            answer = process.stdout.read()
        if not answer.endswith(b"\n"):
            raise EdgeOsrError(f"Its process ended with status {process.wait()}. Memory may have run out.")
        fields = json.loads(answer)
        if "error" in fields:
            raise EdgeOsrError(fields["error"])
        return fields["result"]

    def stop(self) -> None:
        with self._lock:
            self._stopped = True
            if self._process:
                self._process.kill()


def give_back_free_memory() -> None:
    with suppress(AttributeError):  # Only glibc has it.
        ctypes.CDLL(None).malloc_trim(0)


def _leave_with_parent() -> None:
    os.read(0, 1)
    os._exit(1)


def _serve() -> None:
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # Whatever a library prints must not pass for the answer.
    handler = logging.StreamHandler()
    handler.setFormatter(RedactingFormatter("%(message)s"))
    logging.basicConfig(handlers=[handler])
    # Before NumPy loads. Its threads spin while they wait for each other, so leave the monitor its core.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", str(max(1, (os.cpu_count() or 1) - 1)))
    with suppress(OSError), open("/proc/self/oom_score_adj", "w") as score:
        score.write("1000")  # If memory runs out, this process goes and the monitor stays.
    function, arguments = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_leave_with_parent, daemon=True).start()
    try:
        answer = {"result": function(*arguments)}
    except Exception as error:
        answer = {"error": describe_error(error)}
    print(json.dumps(answer), file=answers, flush=True)
    os._exit(0)


if __name__ == "__main__":
    _serve()
