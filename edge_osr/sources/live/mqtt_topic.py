"""Readings from an MQTT topic."""

from paho.mqtt.client import MQTTMessage

from edge_osr.frames import FrameSpec
from edge_osr.sources.live.readings import LiveReadings
from edge_osr.sources.live.subscription import Subscription
from edge_osr.sources.settings import SourceSettings
from edge_osr.sources.tables.cells import reading_of
from edge_osr.sources.tables.messages import Message

MAX_MESSAGE_BYTES = 1 << 20
_NOT_READINGS = {
    "set",
    "get",
    "command",
    "cmnd",
    "config",
    "debug",
    "availability",
    "LWT",
    "bridge",
    "edge-osr",
}
"""Levels under which hubs carry orders, logs and lists of devices, and the monitor its own messages."""


class MqttTopic(LiveReadings):
    def __init__(self, settings: SourceSettings, spec: FrameSpec) -> None:
        super().__init__(settings, spec)
        self._subscription = Subscription(settings)

    def stream(self) -> None:
        self.restart()
        self._subscription.listen(
            self,
            self._take_messages,
            1 / self.spec.rate_hz if self.spec.rate_hz and self.spec.quiet_s else 0.0,
        )

    def _take_messages(self, messages: list[MQTTMessage]) -> None:
        fresh: list[Message] = []
        kept: list[Message] = []
        for message in messages:
            matched = self._matched_levels(message.topic)
            if _NOT_READINGS.intersection(matched):
                continue
            if len(message.payload) > MAX_MESSAGE_BYTES:
                self.note_bad(f"a message is over the limit of {MAX_MESSAGE_BYTES} bytes. Send smaller ones.")
                continue
            text = message.payload.decode("utf-8-sig", errors="replace").strip()
            is_document = text.startswith(("{", "[")) and "}\n{" not in text.replace("\r", "")
            name = "_".join(matched)
            if not name and text and reading_of(text) is not None:
                name = self._name_of_a_bare_value(message.topic)
            parts = [text] if is_document else text.splitlines()
            (kept if message.retain else fresh).extend(Message(part, name) for part in parts)
        if kept:
            self.remember(kept)
        self.take(fresh)

    def _matched_levels(self, topic: str) -> list[str]:
        pattern = self._subscription.topic.split("/")
        return [
            level
            for at, level in enumerate(topic.split("/"))
            if pattern[min(at, len(pattern) - 1)] in ("+", "#")
        ]

    def _name_of_a_bare_value(self, topic: str) -> str:
        if len(self._parser.channels) == 1:
            return self._parser.channels[0]
        return topic.removesuffix("/state").rpartition("/")[2]
