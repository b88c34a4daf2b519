"""Finds, starts and ends a Unity build."""

import contextlib
import os
import signal
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from sim2real_envs.errors import UsageError

from .specs import UnityError


class Build:
    """A build's process, whose last words are kept for an error."""

    def __init__(self, file_name: str | os.PathLike[str], arguments: Sequence[str]) -> None:
        self.program, self._log = _program(Path(file_name).expanduser()), tempfile.TemporaryFile()  # noqa: SIM115
        try:
            # In a session of its own, so that Ctrl-C reaches us first, and a run can be saved.
            self._process = subprocess.Popen(
                [self.program, *arguments],
                stdin=subprocess.DEVNULL,
                stdout=self._log,
                stderr=self._log,
                start_new_session=True,
            )
        except OSError as error:
            self._log.close()
            raise UnityError(f"cannot start {self.program}: {error.strerror}") from error

    def require_running(self) -> None:
        if (status := self._process.poll()) is not None:
            self._log.seek(max(0, self._log.seek(0, os.SEEK_END) - 300))
            words = self._log.read().decode(errors="replace").strip() or "nothing"
            raise UnityError(f"{self.program} exited with status {status}. It last wrote {words}")

    def end(self, patience_s: float) -> None:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(patience_s)
        if hasattr(os, "killpg"):  # with all that it started
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
        self._process.kill()
        self._process.wait()
        self._log.close()


def _program(path: Path) -> Path:
    """The name may lack its platform's suffix."""
    for suffix in ("", ".x86_64", ".exe", ".app"):
        named = Path(f"{path}{suffix}")
        for program in (named, *sorted(named.glob("Contents/MacOS/*"))):
            if program.is_file():
                return program.absolute()
    raise UsageError(f"there is no Unity build {path}, with or without .x86_64, .exe or .app")
