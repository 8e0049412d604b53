"""One connection to a broker at a time, made again whenever it fails.

paho runs without its own thread, and each connection gets a new client. So paho never queues or
resends behind our back, and no exception can leave a dead thread that still looks connected.
"""

from __future__ import annotations

import select
import socket
import ssl
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from edge_osr.backoff import Backoff
from edge_osr.broker import BrokerSettings, exchange, make_client
from edge_osr.errors import EdgeOsrError
from edge_osr.faults import Fault, FaultLog
from edge_osr.mqtt.limits import Limits, packet_bytes

if TYPE_CHECKING:
    from paho.mqtt.client import Client
    from paho.mqtt.reasoncodes import ReasonCode

ANSWER_TIMEOUT_S = 5.0
"""A broker that owes an answer and sends none for this long counts as gone."""
_TURN_S = 1.0
_STEADY_S = 2.0
_NO_SUBSCRIBER = 16  # MQTT 5, section 3.4.2.1

Answer = Callable[[str | None], None]
"""Takes the broker's reason for a refusal, or None if it accepted."""


class Peer(Protocol):
    """What uses a link. Its methods run on the link's thread, and only they may publish or subscribe."""

    def on_connect(self) -> None: ...

    def on_turn(self) -> None:
        """Called while connected: after any traffic, after `wake`, and once a second."""

    def on_message(self, topic: str, payload: bytes, retained: bool) -> None:
        """The broker is told of receipt only after this returns."""


class _Awaited(NamedTuple):
    on_answer: Answer | None
    on_unheard: Callable[[], None] | None = None
    size: int = 0


class _Broken(Exception):
    def __init__(self, name: str, detail: str) -> None:
        self.fault = Fault(name, detail)


class Link:
    def __init__(
        self,
        settings: BrokerSettings,
        peer: Peer,
        client_id: str,
        *,
        will: tuple[str, str] | None = None,
        session_s: int = 0,
    ) -> None:
        self._settings = settings
        self._peer = peer
        self._client_id = client_id
        self._will = will
        self._session_s = session_s
        self.limits = Limits()
        self._client = self._new_client()  # Wrong files and settings are reported at once.
        self._wake_reader, self._wake_writer = socket.socketpair()
        self._wake_writer.setblocking(False)
        self._awaited: dict[int, _Awaited] = {}
        self._last_answer_at = 0.0
        self._verdict: ReasonCode | None = None
        self._stopping = False
        self._fault_log = FaultLog(f"Connected to the broker {settings.address}.")
        self.connected = False
        self.connections = 0
        self.failures = 0
        self.fault: Fault | None = None
        self.on_fault: Callable[[Fault], None] = self._fault_log.note

    @property
    def unanswered(self) -> int:
        return len(self._awaited)

    def wake(self) -> None:
        """Ask for a turn, from any thread."""
        with suppress(OSError):  # Already woken, or already closed.
            self._wake_writer.send(b".")

    def stop(self) -> None:
        """Make `run` return, from any thread or a signal handler."""
        self._stopping = True
        self.wake()

    def run(self) -> None:
        """Stay connected until `stop`."""
        backoff = Backoff()
        while not self._stopping:
            began_at = time.monotonic()
            try:
                self._connect()
                self._converse()
            except _Broken as broken:
                self.failures += 1
                self.fault = broken.fault
                self.on_fault(self.fault)
            finally:
                if self.connected and time.monotonic() - began_at > _STEADY_S:
                    backoff.reset()
                self._hang_up()
            retry_at = began_at + backoff.next_wait_s()
            while not self._stopping and (wait_s := retry_at - time.monotonic()) > 0:
                if select.select([self._wake_reader], [], [], wait_s)[0]:
                    self._wake_reader.recv(4096)

    def close(self) -> None:
        self._wake_reader.close()
        self._wake_writer.close()

    def publish(
        self,
        topic: str,
        payload: str | bytes,
        *,
        retain: bool = False,
        on_answer: Answer | None = None,
        on_unheard: Callable[[], None] | None = None,
    ) -> None:
        """Send at QoS 1, as far as the broker allows. If the connection fails first, no answer comes.

        `on_unheard` takes the place of `on_answer` where the broker says that nobody subscribes.
        """
        limits, size = self.limits, packet_bytes(topic, payload)
        if refusal := limits.refusal(size):
            if on_answer:
                on_answer(refusal)
            return
        message_id: int | None = self._client.publish(
            topic, payload, limits.qos, retain and limits.retain
        ).mid
        if not limits.qos:
            # QoS 0 has no receipt. But a broker reads in order, so its answer to anything later is one.
            _, message_id = self._client.unsubscribe("edge-osr/receipt")
        self._await(message_id, _Awaited(on_answer, on_unheard, size))

    def subscribe(
        self, topic: str, qos: int, on_answer: Answer | None = None, *, retain_as_published: bool = False
    ) -> None:
        """A broker clears the retain flag of a message that it passes on at once, unless MQTT 5 asks it not to."""
        if retain_as_published:
            from paho.mqtt.subscribeoptions import SubscribeOptions

            _, message_id = self._client.subscribe(
                topic, options=SubscribeOptions(qos, retainAsPublished=True)
            )
        else:
            _, message_id = self._client.subscribe(topic, qos)
        self._await(message_id, _Awaited(on_answer))

    def _await(self, message_id: int | None, awaited: _Awaited) -> None:
        if message_id is None:  # The connection is gone, which the next turn finds.
            return
        if not self._awaited:
            self._last_answer_at = time.monotonic()
        self._awaited[message_id] = awaited

    def _answered(self, message_id: int, reason: ReasonCode | None) -> None:
        if (awaited := self._awaited.pop(message_id, None)) is None:
            return
        self._last_answer_at = time.monotonic()
        self.limits.note_answered(awaited.size)
        if awaited.on_unheard and reason is not None and reason.value == _NO_SUBSCRIBER:
            awaited.on_unheard()
        elif awaited.on_answer:
            awaited.on_answer(str(reason) if reason is not None and reason.is_failure else None)

    def _new_client(self) -> Client:
        client = make_client(self._settings, self._client_id, session_s=self._session_s)
        if self._will:
            client.will_set(*self._will, qos=self.limits.qos, retain=self.limits.retain)
        client.on_connect = self._on_verdict
        client.on_publish = lambda _client, _data, mid, reason, _more: self._answered(mid, reason)
        client.on_subscribe = lambda _client, _data, mid, reasons, _more: self._answered(mid, reasons[0])
        client.on_unsubscribe = lambda _client, _data, mid, _reasons, _more: self._answered(mid, None)
        client.on_message = lambda _client, _data, got: self._peer.on_message(
            got.topic, bytes(got.payload), bool(got.retain)
        )
        return client

    def _on_verdict(self, _client: Client, _data: Any, _flags: Any, reason: ReasonCode, more: Any) -> None:
        self._verdict = reason
        if not reason.is_failure:
            self.limits.note_declared(more)

    def _connect(self) -> None:
        address = self._settings.address
        self._verdict = None
        try:
            self._client = self._new_client()  # Reads the password and certificates again.
            self._client.reconnect()
        except EdgeOsrError as error:
            raise _Broken("broker_settings", str(error)) from None
        except ssl.SSLError as error:
            cause = getattr(error, "verify_message", None) or error.reason
            raise _Broken(
                "broker_tls",
                f"TLS with the broker {address} failed: {cause}. Check the port and this machine's clock, "
                "and set mqtt_ca_file if the broker's certificate is your own.",
            ) from None
        except (OSError, UnicodeError) as error:
            raise _Broken(
                "broker_unreachable",
                f"Cannot reach the broker {address}: {error}. Check the address, and that it is running.",
            ) from None
        if isinstance(channel := self._client.socket(), socket.socket):
            with suppress(OSError):  # Else an alert would wait up to 40 ms behind another small message.
                channel.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._last_answer_at = time.monotonic()

    def _converse(self) -> None:
        while not self._stopping:
            alive = exchange(self._client, _TURN_S, self._wake_reader)
            if self._verdict is not None and self._verdict.is_failure:
                if self.limits.yield_to(self._verdict):
                    return
                raise self._refused(str(self._verdict))
            if not alive:
                raise self._lost()
            if self._verdict is not None and not self.connected:
                self._welcome()
            if self.connected:
                self._peer.on_turn()
            owed = self._awaited or not self.connected
            if owed and time.monotonic() - self._last_answer_at > ANSWER_TIMEOUT_S:
                raise _Broken(
                    "broker_silent",
                    f"The broker {self._settings.address} has not answered for {ANSWER_TIMEOUT_S:g} s. "
                    "Check the network and the port.",
                )
        self._client.disconnect()

    def _welcome(self) -> None:
        self.connected = True
        self.connections += 1
        self.fault = None
        self._fault_log.note(None)
        self._peer.on_connect()

    def _refused(self, reason: str) -> _Broken:
        remedy = "See the broker's log and its limits."
        if "protocol" in reason.lower():
            remedy = "Set mqtt_protocol to 3.1.1."
        elif "authoriz" in reason.lower() or "password" in reason.lower():
            remedy = "Check the username and password."
        return _Broken(
            "broker_refused",
            f"The broker {self._settings.address} refused the connection: {reason}. {remedy}",
        )

    def _lost(self) -> _Broken:
        address = self._settings.address
        if self.connected:
            if self._awaited:
                self.limits.note_hung_up_on(next(iter(self._awaited.values())).size)
            return _Broken("broker_lost", f"Lost the connection to the broker {address}.")
        last_cause = "or mqtt_protocol 3.1.1."
        if self._settings.protocol != "5":
            last_cause = "or mqtt_protocol 5 if it forbids retained messages or QoS 1."
        return _Broken(
            "broker_refused",
            f"The broker {address} hung up without an answer. It may need mqtts://, a client certificate, "
            f"{last_cause}",
        )

    def _hang_up(self) -> None:
        self.connected = False
        self._awaited.clear()
        if channel := self._client.socket():
            channel.close()
