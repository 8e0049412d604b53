"""Listens to one MQTT topic, on behalf of a source."""

from collections.abc import Callable
from typing import Any

import numpy as np
from paho.mqtt.client import MQTTMessage

from edge_osr.broker import BrokerSettings, exchange, make_client
from edge_osr.errors import EdgeOsrError
from edge_osr.sources.live.source import LiveSource, Trouble
from edge_osr.sources.settings import SourceSettings, describe

_KEEPALIVE_S, _WAIT_S = (4, 30), (0.25, 1.0)
"""Each grows with a sensor's step, or hundreds of slow ones would keep a core busy with waking up."""
_MOST_GATHERED = 64


class Subscription:
    def __init__(self, settings: SourceSettings) -> None:
        url = settings.location
        if settings.broker and not (settings.username or settings.password_file or settings.ca_file):
            broker = settings.broker.for_url(url)
        else:
            # The environment's credentials are those of the alerts' broker, and go to no other.
            broker = BrokerSettings(
                url, username=settings.username, ca_file=settings.ca_file, use_environment=False
            )
        self.topic = broker.topic
        levels = self.topic.split("/")
        wild = [level for level in levels if "+" in level or "#" in level]
        if not self.topic or set(wild) - {"+", "#"} or "#" in levels[:-1]:
            raise EdgeOsrError(f"{describe(url)}: has no valid topic. Write mqtt://HOST/TOPIC.")
        self._broker = broker
        self._password = settings.password()
        make_client(broker)  # so that wrong settings raise at once

    def listen(
        self, source: LiveSource, take: Callable[[list[MQTTMessage]], None], step_s: float = 0.0
    ) -> None:
        """Hands on what has come, once a second or more often, until the source closes. Raises Trouble."""
        messages: list[MQTTMessage] = []
        refusals: list[str] = []

        def on_connect(client: Any, _data: Any, _flags: Any, reason: Any, _properties: Any) -> None:
            if reason.is_failure:
                refusals.append(f"the broker refuses the connection ({reason}). Check the login.")
            else:
                client.subscribe(self.topic)

        def on_subscribe(_client: Any, _data: Any, _id: int, reasons: Any, _properties: Any) -> None:
            if reasons[0].is_failure:
                refusals.append(f"the broker refuses the subscription ({reasons[0]}). Check its ACL.")
            else:
                source.note_connected()

        client = make_client(self._broker, keepalive_s=int(np.clip(2 * step_s, *_KEEPALIVE_S)))
        wait_s = float(np.clip(step_s / 4, *_WAIT_S))
        if self._password:
            client.username_pw_set(client.username, self._password)
        client.on_connect, client.on_subscribe = on_connect, on_subscribe
        client.on_message = lambda _client, _data, message: messages.append(message)
        try:
            is_alive = not client.reconnect()
            while is_alive and not refusals and not source.closing.is_set():
                waiting = len(messages)
                is_alive = exchange(client, 0 if waiting else wait_s)
                if len(messages) in (waiting, _MOST_GATHERED):
                    take(messages)
                    messages.clear()
        except OSError as error:
            raise Trouble("absent", f"cannot reach the broker ({error.strerror or error}).") from None
        finally:
            client.disconnect()
            if connection := client.socket():
                connection.close()
        if refusals:
            raise Trouble("refused", refusals[0])
        raise Trouble("absent", "the connection to the broker broke. Check the broker and the network.")
