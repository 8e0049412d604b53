"""Stand-ins for hardware: a serial sensor, a microphone, and cameras."""

import io
import os
import subprocess
import sys
import threading
import time
import tty
from contextlib import suppress
from http.client import parse_headers
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import av
from PIL import Image


class SerialSensor:
    """A pseudo-terminal behind a stable link, as under /dev/serial/by-id."""

    def __init__(self, folder):
        self.link = folder / "usb-sensor"
        self.location = f"serial:{self.link}"
        self._ends = ()

    def plug_in(self):
        self._ends = os.openpty()
        tty.setraw(self._ends[1])
        self.link.symlink_to(os.ttyname(self._ends[1]))

    def unplug(self):
        self.link.unlink(missing_ok=True)
        for end in self._ends:
            os.close(end)
        self._ends = ()

    def send(self, text):
        os.write(self._ends[0], text.encode())


def alsa_environment(folder, name, samples):
    """Variables under which the sound devices are a null default and `name`, which plays `samples`."""
    raw = folder / "microphone.raw"
    samples.astype("<f4").tofile(raw)
    config = folder / "alsa.conf"
    microphone = f'type file slave.pcm {{ type null }} file "/dev/null" infile "{raw}"'
    # PortAudio aborts where there is no default device.
    config.write_text(f"pcm.default {{ type null }}\npcm.{name} {{ {microphone} }}")
    nowhere = folder / "no-server"
    return {
        "ALSA_CONFIG_PATH": str(config),
        "PULSE_SERVER": f"unix:{nowhere}",
        "JACK_DEFAULT_SERVER": folder.name,
        "JACK_NO_START_SERVER": "1",
    }


def jpeg_of(rgb):
    buffer = io.BytesIO()
    Image.fromarray(rgb).save(buffer, "JPEG", quality=90)
    return buffer.getvalue()


class UsbCamera:
    """The driver in v4l2.c, for processes that start under `environment`."""

    def __init__(self, folder):
        self.device, self.stall, self.log = folder / "video0", folder / "stall", folder / "log"
        self.location = f"v4l2:{self.device}"
        self.environment = {"LD_PRELOAD": str(folder / "v4l2.so"), "MOCK_CAMERA": str(folder)}
        source = Path(__file__).with_name("v4l2.c")
        subprocess.run(["cc", "-shared", "-fPIC", "-o", folder / "v4l2.so", source], check=True)

    def plug_in(self, rgb, offers_mjpeg):
        yuyv = av.VideoFrame.from_ndarray(rgb).to_ndarray(format="yuyv422").tobytes()
        draft = self.device.with_suffix(".new")
        draft.write_bytes(b"mock".ljust(65536) + yuyv.ljust(65536) + jpeg_of(rgb) * offers_mjpeg)
        draft.rename(self.device)


class FilmingUsbCamera(UsbCamera):
    """Gives `picture()`, a JPEG, at its own pace to whichever process has it open."""

    def __init__(self, folder, picture, every_s):
        super().__init__(folder)
        self._film = folder / "film"
        os.mkfifo(self._film)
        self.plug_in()
        threading.Thread(target=self._play, args=(picture, every_s), daemon=True).start()

    def plug_in(self):
        draft = self.device.with_suffix(".new")
        draft.write_bytes(b"mock".ljust(1 << 20))
        draft.rename(self.device)

    def _play(self, picture, every_s):
        while self._film.exists():
            with suppress(BrokenPipeError), self._film.open("wb") as film:
                while jpeg := picture():
                    film.write(len(jpeg).to_bytes(4, sys.byteorder) + jpeg)
                    film.flush()
                    time.sleep(every_s)
            time.sleep(0.1)  # A pipe keeps half a picture for as long as either end is open.


class MjpegCamera(ThreadingHTTPServer):
    """Serves `picture()`, a JPEG or None for nothing, and hangs up after `frames_a_connection`."""

    def __init__(self, picture, every_s=0.05, frames_a_connection=10**9, login=None):
        super().__init__(("127.0.0.1", 0), _MjpegHandler)
        self.picture, self.every_s, self.frames_a_connection = picture, every_s, frames_a_connection
        self.url = f"http://127.0.0.1:{self.server_port}/video"
        self.login = login
        self.connections = self.wrong_logins = 0
        self.is_on = True

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.is_on = False
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """Readers hang up without notice."""


class _MjpegHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        camera = self.server
        camera.connections += 1
        if self.headers["Authorization"] != camera.login:
            camera.wrong_logins += "Authorization" in self.headers
            self.send_response(401)
            self.send_header("WWW-Authenticate", 'Basic realm="camera"')
            self.end_headers()
            return
        self.send_response(200)
        self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
        self.end_headers()
        for _ in range(camera.frames_a_connection):
            if not camera.is_on:
                return
            if jpeg := camera.picture():
                head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(jpeg)}\r\n\r\n"
                self.wfile.write(head.encode() + jpeg + b"\r\n")
            time.sleep(camera.every_s)

    def log_message(self, *_):
        pass


class DigestCamera(MjpegCamera):
    """Refuses every RTSP or HTTP request, with a challenge for each of the `algorithms`."""

    def __init__(self, algorithms):
        super().__init__(None)
        self.place, self.was_answered = f"127.0.0.1:{self.server_port}", False
        self.challenges = "".join(
            f'WWW-Authenticate: Digest realm="camera", nonce="1f", algorithm={name}\r\n'
            for name in algorithms
        )

    def finish_request(self, client, _address):
        with client.makefile("rb") as requests:
            while line := requests.readline().decode():
                headers = parse_headers(requests)
                self.was_answered |= "Authorization" in headers
                head = f"{line.split()[-1]} 401 Unauthorized\r\nCSeq: {headers['CSeq']}\r\nContent-Length: 0"
                client.sendall(f"{head}\r\n{self.challenges}\r\n".encode())
