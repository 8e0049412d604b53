"""Keeps each source's bundle equal to its owner's bundle plus its lessons."""

from __future__ import annotations

import logging
import shutil
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self
from weakref import WeakKeyDictionary

from edge_osr.errors import EdgeOsrError
from edge_osr.faults import Fault, FaultLog, fault_fields
from edge_osr.monitor.bundle_keeper import BundleKeeper
from edge_osr.monitor.child import ChildRunner
from edge_osr.store.event_notes import UNREADABLE
from edge_osr.teaching.lessons import LessonStore, StoredLesson
from edge_osr.text import short_hash

if TYPE_CHECKING:
    from edge_osr.detector import Detector

log = logging.getLogger(__name__)
_LOOK_EVERY_S = 1.0
_RETRY_AFTER_S = 120.0


class Standing(NamedTuple):
    state: Literal["applied", "pending", "not_applied", "idle"]
    why: str = ""


class _Recipe(NamedTuple):
    base_id: str
    lesson_ids: tuple[str, ...]


class _Failure(NamedTuple):
    recipe: _Recipe
    cause: str
    retry_at: float


class Teacher:
    """Rebuilds in a child process, so no frame waits. The last result is kept for the next start."""

    def __init__(
        self,
        state_folder: Path,
        lessons: LessonStore,
        keepers: Callable[[], Mapping[str, BundleKeeper]],
        rebuild: Callable[[str, Sequence[Path], Sequence[StoredLesson], Path], None],
    ) -> None:
        """The child process calls `rebuild` for each change."""
        self._rebuild = rebuild
        self._folder = state_folder / "taught"
        self._lessons = lessons
        self._keepers = keepers
        self._runner = ChildRunner()
        self._in_use: WeakKeyDictionary[BundleKeeper, _Recipe] = WeakKeyDictionary()
        self._failures: WeakKeyDictionary[BundleKeeper, _Failure] = WeakKeyDictionary()
        self._fault_log = FaultLog("All lessons are in use again.")
        self._wake = threading.Event()
        self._stopping = False
        self._thread = threading.Thread(target=self._work, name="lessons", daemon=True)

    def __enter__(self) -> Self:
        with suppress(OSError):  # Health will say so.
            for keeper in self._keepers().values():
                # A recording can wait for its lessons, and must give the same events each time.
                self._update(keeper, may_rebuild=not keeper.can_reopen)
            if idle := sorted({lesson.source for lesson in self._lessons.all()} - {"", *self._keepers()}):
                log.info("Lessons are kept for %s, which this run does not watch.", ", ".join(idle))
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping = True
        self._runner.stop()
        self._wake.set()
        self._thread.join(0.2)

    def wake(self) -> None:
        """The lessons have changed."""
        self._wake.set()

    @property
    def is_busy(self) -> bool:
        return any(self._is_due(keeper, self._wanted(keeper)[0]) for keeper in self._keepers().values())

    def wait(self, timeout_s: float, give_up: Callable[[], bool] = lambda: False) -> None:
        deadline = time.monotonic() + timeout_s
        while self.is_busy and time.monotonic() < deadline and not give_up():
            time.sleep(0.05)

    def standing(self, lesson: StoredLesson) -> Standing:
        keeper = self._keepers().get(lesson.source)
        if lesson.damage:
            return Standing("not_applied", lesson.damage)
        if keeper is None or keeper.base is None:
            return Standing("idle", "Its source is not being watched.")
        if lesson.features != keeper.base.features:
            return Standing(
                "not_applied",
                "The bundle now has another extractor, or cuts frames differently. The lesson is kept: "
                "export it with `edge-osr teach --export DATA`, build with that data, and undo it.",
            )
        in_use, failure = self._in_use.get(keeper), self._failures.get(keeper)
        if in_use and in_use.base_id == keeper.base.id and lesson.id in in_use.lesson_ids:
            return Standing("applied")
        if failure and lesson.id in failure.recipe.lesson_ids:
            return Standing("not_applied", f"The bundle could not be rebuilt. {failure.cause}")
        return Standing("pending")

    def report(self) -> dict[str, Any]:
        counts = dict.fromkeys(("applied", "pending", "not_applied", "idle"), 0)
        fault = None
        try:
            lessons = self._lessons.all()
        except OSError as error:
            lessons, fault = [], Fault("disk_error", f"The lessons cannot be read: {error}. Check the disk.")
        for lesson in lessons:
            state, why = self.standing(lesson)
            counts[state] += 1
            if state == "not_applied":
                fault = Fault("lessons_not_applied", f"Lesson {lesson.id} is not in use. {why}")
        self._fault_log.note(fault)
        return {**counts, **fault_fields(fault)}

    def _wanted(self, keeper: BundleKeeper) -> tuple[_Recipe | None, list[StoredLesson]]:
        if (base := keeper.base) is None:
            return None, []
        fitting = (keeper.name, base.features, None)
        lessons = [
            each for each in self._lessons.all() if (each.source, each.features, each.damage) == fitting
        ]
        return _Recipe(base.id, tuple(lesson.id for lesson in lessons)), lessons

    def _is_due(self, keeper: BundleKeeper, recipe: _Recipe | None) -> bool:
        failure = self._failures.get(keeper)
        if failure and failure.recipe == recipe:
            return time.monotonic() >= failure.retry_at
        return recipe != self._in_use.get(keeper)

    def _work(self) -> None:
        while not self._stopping:
            self._wake.clear()
            try:
                for keeper in self._keepers().values():
                    self._update(keeper)
            except (EdgeOsrError, OSError):
                log.debug("Could not look at the lessons.", exc_info=True)
            self._wake.wait(_LOOK_EVERY_S)

    def _update(self, keeper: BundleKeeper, *, may_rebuild: bool = True) -> None:
        base, (recipe, lessons) = keeper.base, self._wanted(keeper)
        if not (base and recipe and recipe.base_id == base.id and self._is_due(keeper, recipe)):
            return
        path = self._folder / short_hash(keeper.name) / f"{short_hash(*recipe)}.osr"
        try:
            detector = self._load_kept(keeper, path) if lessons else base
            if detector is None:
                if not may_rebuild:
                    return
                shutil.rmtree(path.parent, ignore_errors=True)
                path.parent.mkdir(parents=True)
                self._runner.run(self._rebuild, base.id, keeper.files, lessons, path)
                detector = keeper.load(path)
        except Exception as error:
            if self._wanted(keeper)[0] == recipe and not self._stopping:
                self._fail(keeper, base, _Failure(recipe, str(error), time.monotonic() + _RETRY_AFTER_S))
            return
        if not lessons:
            shutil.rmtree(path.parent, ignore_errors=True)
        before = keeper.detector
        if keeper.use(detector, base):
            self._in_use[keeper] = recipe
            self._failures.pop(keeper, None)
            if detector is not before:
                log.info(
                    "%s: now using bundle %s. Lessons in it: %d.", keeper.name, detector.id, len(lessons)
                )

    def _load_kept(self, keeper: BundleKeeper, path: Path) -> Detector | None:
        with suppress(*UNREADABLE):
            return keeper.load(path)
        return None

    def _fail(self, keeper: BundleKeeper, base: Detector, failure: _Failure) -> None:
        self._failures[keeper] = failure
        in_use = self._in_use.get(keeper)
        if in_use and in_use.base_id == base.id and {*in_use.lesson_ids} <= {*failure.recipe.lesson_ids}:
            return
        # What is in use holds an undone lesson, or an old bundle. Too many alerts are the lesser harm.
        if keeper.use(base, base):
            self._in_use[keeper] = _Recipe(base.id, ())
