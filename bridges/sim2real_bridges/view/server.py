"""Serves one page on loopback: what the robot sees and does, and a button that stops it."""

import base64
import contextlib
import json
import secrets
import signal
import threading
import time
from collections.abc import Callable
from functools import partial
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from sim2real_envs.errors import UsageError, check_count

from ..waiting import wait_until

_PAGE = Path(__file__).with_name("page.html")
_LOOPBACK_NAMES = ("localhost", "127.0.0.1", "[::1]")
_EVERY_S, _MOST_VIEWERS = 0.1, 8
_READINGS = "distance_m", "frame_age_s", "frame_rate_hz", "overruns"


class View:
    """A page on loopback that shows a deployment. Its stop button acts as Ctrl-C does."""

    def __init__(self, port: int) -> None:
        self.token, self.viewers = secrets.token_urlsafe(), set[object]()
        self.latest: tuple[dict[str, Any], tuple[np.ndarray, ...]] = {"state": "checking"}, ()
        self.was_stopped = False
        self._drawn_s, self._step_s, self._interval_s = 0.0, None, 0.0
        address = "127.0.0.1", check_count("--view-port", port, 0, 65535)
        try:
            self._server = ThreadingHTTPServer(address, partial(_Handler, self))
        except OSError as error:
            raise UsageError(
                f"cannot serve the view on port {port} ({error.strerror}): choose a --view-port"
            ) from error
        self.port = self._server.server_port
        threading.Thread(target=self._server.serve_forever, args=[0.05], daemon=True).start()

    def show(
        self, state: str, info: dict[str, Any], draw: Callable[[], tuple[np.ndarray, ...]]
    ) -> None:
        """At each step. Pictures are drawn only while somebody watches."""
        interval_s = info["time_s"] - (self._step_s or info["time_s"])
        self._interval_s += (interval_s - self._interval_s) * (0.2 if self._interval_s else 1)
        self._step_s, pictures = info["time_s"], self.latest[1]
        if self.viewers and time.monotonic() - self._drawn_s > 0.8 * _EVERY_S:
            self._drawn_s, pictures = time.monotonic(), draw()
        readings = {key: info[key] for key in _READINGS} | {"command": info["command"].tolist()}
        rate_hz = self._interval_s and 1 / self._interval_s
        self.latest = readings | {"state": state, "policy_rate_hz": rate_hz}, pictures

    def close(self, reason: str, is_fault: bool) -> None:
        """Tell those who watch why the deployment has ended."""
        reason = "the stop button" if self.was_stopped and not is_fault else reason
        ending = {"state": f"stopped: {reason}", "has_ended": True, "is_fault": is_fault}
        self.latest = self.latest[0] | ending | {"command": [0] * 4}, self.latest[1]
        wait_until(lambda: not self.viewers, 1.0)
        self._server.shutdown()
        self._server.server_close()


class _Handler(BaseHTTPRequestHandler):
    timeout = 5

    def __init__(self, view: View, *arguments: Any) -> None:
        self._view = view
        with contextlib.suppress(ConnectionError):
            super().__init__(*arguments)

    def do_GET(self) -> None:
        view = self._view
        if not self._is_from_our_page():
            self.send_error(HTTPStatus.FORBIDDEN)
        elif self.path == "/":
            self._begin("text/html; charset=utf-8")
            self.wfile.write(_PAGE.read_bytes().replace(b"{token}", view.token.encode()))
        elif self.path != "/events":
            self.send_error(HTTPStatus.NOT_FOUND)
        elif len(view.viewers) >= _MOST_VIEWERS:
            self.send_error(HTTPStatus.SERVICE_UNAVAILABLE)
        else:
            view.viewers.add(self)
            try:
                self._stream()
            finally:
                view.viewers.discard(self)

    def do_POST(self) -> None:
        view, token = self._view, self.headers.get("X-Token", "").encode()
        is_allowed = self._is_from_our_page() and secrets.compare_digest(token, view.token.encode())
        if self.path != "/stop" or not is_allowed:
            return self.send_error(HTTPStatus.FORBIDDEN)
        self._begin("text/plain")
        if not (view.was_stopped or view.latest[0].get("has_ended")):
            view.was_stopped = True
            signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
        return None

    def log_message(self, *_: Any) -> None:
        pass

    def _is_from_our_page(self) -> bool:
        """A name that merely resolves to loopback is another site's. A tunnel may use any port."""
        host = self.headers.get("Host", "")
        is_loopback = host.rstrip("0123456789").removesuffix(":") in _LOOPBACK_NAMES
        return is_loopback and self.headers.get("Origin") in (None, f"http://{host}")

    def _begin(self, content_type: str) -> None:
        self.send_response(HTTPStatus.OK)
        self.send_header("Content-Type", content_type)
        self.send_header("Cache-Control", "no-store")
        self.send_header("X-Content-Type-Options", "nosniff")
        self.send_header("Content-Security-Policy", "frame-ancestors 'none'")
        self.end_headers()

    def _stream(self) -> None:
        self._begin("text/event-stream")
        readings: dict[str, Any] = {}
        while not readings.get("has_ended"):
            time.sleep(_EVERY_S)
            readings, pictures = self._view.latest
            event = readings | {"pictures": list(map(_data_url, pictures))}
            self.wfile.write(f"data: {json.dumps(event)}\n\n".encode())


def _data_url(picture: np.ndarray) -> str:
    jpeg = cv2.imencode(".jpg", picture[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 75])[1]
    return "data:image/jpeg;base64," + base64.b64encode(jpeg).decode()
