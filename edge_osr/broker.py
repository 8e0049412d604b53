"""How to reach an MQTT broker: shared by the alert link, `watch` and MQTT sources."""

from __future__ import annotations

import os
import select
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import unquote

from edge_osr.errors import EdgeOsrError
from edge_osr.redact import redact
from edge_osr.urls import Url, parse_url, read_password

if TYPE_CHECKING:
    import socket
    import ssl

    from paho.mqtt.client import Client

USERNAME_VARIABLE = "EDGE_OSR_MQTT_USERNAME"
PASSWORD_VARIABLE = "EDGE_OSR_MQTT_PASSWORD"
PROTOCOLS = ("5", "3.1.1")
CONNECT_TIMEOUT_S = 4.0


class Address(NamedTuple):
    host: str
    port: int
    tls: bool

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


@dataclass(frozen=True)
class BrokerSettings:
    url: str = field(repr=False)
    """mqtt://[USER[:PASSWORD]@]HOST[:PORT][/TOPIC], or mqtts:// for TLS."""
    protocol: str = "5"
    username: str | None = None
    password_file: Path | None = None
    ca_file: Path | None = None
    cert_file: Path | None = None
    key_file: Path | None = None
    use_environment: bool = True

    def __post_init__(self) -> None:
        if self.protocol not in PROTOCOLS:
            raise EdgeOsrError(f"The MQTT protocol '{self.protocol}' is not supported. Use 5 or 3.1.1.")
        if not self.address.tls and (self.ca_file or self.cert_file):
            raise EdgeOsrError(
                f"A certificate is set, but {redact(self.url)} is not encrypted. Start it with mqtts://."
            )
        if self.key_file and not self.cert_file:
            raise EdgeOsrError(f"The key {self.key_file} needs its certificate. Set mqtt_cert_file too.")

    def _parts(self) -> Url:
        parts = parse_url(self.url)
        if not parts or not parts.scheme.startswith("mqtt"):
            # Without a scheme, a password would not be recognised as one.
            shown = redact(self.url) if "://" in self.url else self.url.rpartition("@")[2]
            raise EdgeOsrError(
                f"'{shown}' is not a broker's address. Write mqtt://HOST:PORT, or mqtts://HOST:PORT for TLS."
            )
        return parts

    @property
    def address(self) -> Address:
        parts = self._parts()
        tls = parts.scheme == "mqtts"
        return Address(parts.host.strip("[]"), int(parts.port[1:] or (8883 if tls else 1883)), tls)

    @property
    def topic(self) -> str:
        """What follows the host in the URL."""
        return unquote(self._parts().path[1:])

    def for_url(self, url: str) -> BrokerSettings:
        """Settings for another URL. Credentials go along only if it names the same broker."""
        other = BrokerSettings(url, use_environment=False)
        if other.address != self.address:
            return other
        parts = other._parts()
        return replace(self, url=url if parts.username else self._parts()._replace(path=parts.path).joined())

    def credentials(self) -> tuple[str | None, str | None]:
        """Username and password: from the URL, else from the settings, else from the environment."""
        parts = self._parts()
        environment = dict(os.environ) if self.use_environment else {}
        username = unquote(parts.username) or self.username or environment.get(USERNAME_VARIABLE)
        password = unquote(parts.password) or read_password(self.password_file, "mqtt_password_file")
        password = password or environment.get(PASSWORD_VARIABLE)
        if password and not username:
            raise EdgeOsrError(
                f"The broker {self.address} has a password but no username. "
                f"Set mqtt_username or {USERNAME_VARIABLE}."
            )
        return username or None, password or None


def _tls_context(settings: BrokerSettings) -> ssl.SSLContext:
    import ssl

    try:
        context = ssl.create_default_context(cafile=settings.ca_file)
    except OSError as error:
        raise EdgeOsrError(
            f"Cannot use the CA file {settings.ca_file}: {error}. Point mqtt_ca_file at a PEM certificate."
        ) from None
    if settings.cert_file:
        try:
            # With no password given, OpenSSL would wait at a prompt for an encrypted key's.
            context.load_cert_chain(settings.cert_file, settings.key_file, password="")
        except OSError as error:
            raise EdgeOsrError(
                f"Cannot use the client certificate {settings.cert_file}: {error}. "
                "mqtt_cert_file and mqtt_key_file must be a matching PEM pair, with no passphrase."
            ) from None
    return context


def make_client(
    settings: BrokerSettings, client_id: str = "", *, keepalive_s: int = 15, session_s: int = 0
) -> Client:
    """A paho client (callback API 2) that knows its broker: start it with `reconnect()` or `loop_start()`.

    With `session_s`, the broker keeps this client id's subscriptions and messages that long while it is away.
    """
    from paho.mqtt.client import Client, MQTTv5, MQTTv311
    from paho.mqtt.enums import CallbackAPIVersion
    from paho.mqtt.packettypes import PacketTypes
    from paho.mqtt.properties import Properties

    client_id = client_id or f"edge-osr-{os.urandom(6).hex()}"
    host, port, tls = settings.address
    if settings.protocol == "5":
        client = Client(CallbackAPIVersion.VERSION2, client_id, protocol=MQTTv5)
    else:
        client = Client(CallbackAPIVersion.VERSION2, client_id, not session_s, protocol=MQTTv311)
    username, password = settings.credentials()
    if username:
        client.username_pw_set(username, password)
    if tls:
        client.tls_set_context(_tls_context(settings))
    client.connect_timeout = CONNECT_TIMEOUT_S
    client.reconnect_delay_set(1, 4)
    if settings.protocol == "5":
        properties = Properties(PacketTypes.CONNECT)
        properties.SessionExpiryInterval = session_s
        client.connect_async(host, port, keepalive_s, clean_start=not session_s, properties=properties)
    else:
        client.connect_async(host, port, keepalive_s)
    return client


def exchange(client: Client, wait_s: float, waker: socket.socket | None = None) -> bool:
    """Wait for traffic or for bytes on `waker`, and let paho handle it. False once the connection is gone.

    paho's own loop takes two more file descriptors, and fails on any that is numbered 1,024 or more.
    """
    channel = client.socket()
    if channel is None:
        return False
    is_decrypted = hasattr(channel, "pending") and channel.pending() > 0
    number, poll = channel.fileno(), select.poll()
    poll.register(number, select.POLLIN | select.POLLOUT * client.want_write())
    if waker:
        poll.register(waker, select.POLLIN)
    ready = dict(poll.poll(0 if is_decrypted else 1000 * wait_s))
    if waker and waker.fileno() in ready:
        waker.recv(4096)
    if (is_decrypted or ready.get(number, 0) & ~select.POLLOUT) and client.loop_read():
        return False
    if ready.get(number, 0) & select.POLLOUT and client.loop_write():
        return False
    return not client.loop_misc()
