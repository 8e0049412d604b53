"""What the trials of a whole device share: pictures for its camera, and an owner at its page."""

import json
import subprocess
import time

import av

from tests.rigs.devices import jpeg_of


def footage(video, from_s, to_s, fps=10, size=(640, 480)):
    """JPEGs that run forwards and back again, so that they can repeat without a jump."""
    pictures = []
    with av.open(video) as container:
        for frame in container.decode(video=0):
            if frame.time >= to_s:
                break
            if frame.time >= from_s + len(pictures) / fps - 1e-6:
                pictures.append(jpeg_of(frame.reformat(*size, "rgb24").to_ndarray()))
    return pictures + pictures[-2:0:-1]


def until(condition, what, patience_s=1800):
    deadline = time.monotonic() + patience_s
    while not (result := condition()):
        assert time.monotonic() < deadline, f"Waited in vain for {what}."
        time.sleep(1)
    return result


class Page:
    """For a monitor with one source. `inside` is a command that enters its network."""

    def __init__(self, url, token, inside=()):
        self._url, self._token, self._inside = url, token, inside

    def ask(self, path, **fields):
        """None while the monitor is down."""
        body = ["--json", json.dumps(fields)] if fields else []
        done = subprocess.run(
            [
                *self._inside,
                "curl",
                "--silent",
                "--noproxy",
                "*",
                "--header",
                "@-",
                *body,
                f"{self._url}/api/{path}",
            ],
            input=f"Authorization: Bearer {self._token}",
            capture_output=True,
            text=True,
        )
        answer = None if done.returncode else json.loads(done.stdout)
        assert not (answer and "error" in answer), answer
        return answer

    def health(self):
        return (self.ask("state") or {}).get("health")

    def source(self):
        return next(iter((self.health() or {}).get("sources", {}).values()), {})

    def is_watching(self):
        source = self.source()
        assert source.get("fault") != "failed", source["fault_detail"]
        return source.get("scored") and not source["fault"]

    def teach_an_event(self, label):
        def teachable():
            return [
                each["id"] for group in self.ask("inbox")["groups"] for each in group if each["teachable"]
            ]

        self.ask("command", command="teach", events=until(teachable, "an event")[:1], label=label)

    def lessons(self, state):
        return (self.health() or {}).get("lessons", {}).get(state, 0)
