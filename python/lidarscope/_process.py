"""Runs the binary as a child process."""

import contextlib
import importlib.metadata
import logging
import os
import shutil
import subprocess
import threading
from collections import deque
from collections.abc import Mapping, Sequence
from typing import IO, cast

from ._errors import LidarscopeError

LOGGER = logging.getLogger("lidarscope")
MAX_ERROR_LINES = 20

Argument = str | int | float | os.PathLike[str]
FlagValue = Argument | Sequence[Argument] | bool | None


def find_binary() -> str:
    """Returns the path in `LIDARSCOPE`, else that of the wheel's binary, else that of the one on PATH."""
    if configured_path := os.environ.get("LIDARSCOPE"):
        return configured_path
    # The environment's directory of scripts is not on PATH unless the environment has been activated.
    with contextlib.suppress(importlib.metadata.PackageNotFoundError):
        for file in importlib.metadata.files("lidarscope") or []:
            if file.name in ("lidarscope", "lidarscope.exe") and os.path.isfile(path := str(file.locate())):
                return path
    if found_path := shutil.which("lidarscope"):
        return found_path
    raise LidarscopeError("the lidarscope binary is not installed; install the wheel, or set LIDARSCOPE")


def format_flags(flags: Mapping[str, FlagValue]) -> list[str]:
    """Converts `angle_step=2` to `--angle-step=2`. True is a switch, and a list repeats the flag."""
    arguments = []
    for name, value in flags.items():
        flag = "--" + name.strip("_").replace("_", "-")
        if value is True:
            arguments.append(flag)
        elif value is not False and value is not None:
            arguments += [
                f"{flag}={item}" for item in (value if isinstance(value, list | tuple) else [value])
            ]
    return arguments


class Process:
    """The running binary. Its standard error goes to the logger `lidarscope`."""

    def __init__(self, arguments: Sequence[Argument], environment: Mapping[str, str] | None = None) -> None:
        self._popen = subprocess.Popen(
            [find_binary(), *map(str, arguments)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env={**os.environ, **(environment or {})},
        )
        self.stdout = cast(IO[bytes], self._popen.stdout)
        self._last_lines: deque[str] = deque(maxlen=MAX_ERROR_LINES)
        self._log_thread = threading.Thread(target=self._forward_log, name="lidarscope log", daemon=True)
        self._log_thread.start()

    def _forward_log(self) -> None:
        with cast(IO[bytes], self._popen.stderr) as stderr:
            for raw_line in stderr:
                line = raw_line.decode(errors="replace").rstrip()
                self._last_lines.append(line)
                is_warning = line.startswith("warning:") or line.split()[1:2] in (["WARN"], ["ERROR"])
                LOGGER.log(logging.WARNING if is_warning else logging.INFO, "%s", line)

    def stop(self) -> None:
        """Stops a process that has `--stop-on-stdin`, and waits for it. Raises an error if it has failed."""
        # A forked child may hold the pipe open, so closing it is not enough.
        # The write fails if the process has exited already.
        with contextlib.suppress(OSError), cast(IO[bytes], self._popen.stdin) as stdin:
            stdin.write(b"\n")
        if status := self._wait_for_exit():
            raise LidarscopeError("\n".join([f"lidarscope exited with status {status}:", *self._last_lines]))

    def kill(self) -> None:
        self._popen.kill()
        cast(IO[bytes], self._popen.stdin).close()
        self._wait_for_exit()

    def _wait_for_exit(self) -> int:
        status = self._popen.wait()
        self._log_thread.join()
        self.stdout.close()
        return status
