"""Children as processes. Each is a new interpreter, so it shares no lock or connection.

Each leads a process group of its own. A terminal's Ctrl-C therefore reaches only the supervisor,
and what a task has started ends with its child.
"""

from __future__ import annotations

import asyncio
import contextlib
import signal
import socket
import subprocess
import sys
from typing import Any, Protocol

from . import watchdog
from .link import log


class Process(Protocol):
    async def wait(self) -> int:
        """Its exit status, or minus the signal that ended it."""

    def kill(self) -> None: ...


class Launcher(Protocol):
    async def launch(self, connection: socket.socket) -> Process:
        """Starts a `Runner` on this socket, which is then the runner's to close."""


class Subprocesses:
    """Launches children, and keeps a watchdog that knows of them all."""

    def __init__(self, target: str, log_level: str) -> None:
        self._arguments = [target, log_level]
        self._pids: set[int] = set()
        self._watchdog: asyncio.subprocess.Process | None = None

    async def launch(self, connection: socket.socket) -> Process:
        with connection:
            command = ["-m", f"{__package__}.child", str(connection.fileno()), *self._arguments]
            process = await _start(command, subprocess.DEVNULL, connection)
        self._pids.add(process.pid)
        self._tell_watchdog(process.pid)
        return _Subprocess(process, self)

    def forget(self, pid: int) -> None:
        self._pids.discard(pid)
        self._tell_watchdog(-pid)

    async def keep_watchdog(self) -> None:
        """Runs until it is cancelled. The watchdog then ends any children that are left."""
        while True:
            self._watchdog = process = await _start(["-IS", watchdog.__file__], subprocess.PIPE)
            assert process.stdin is not None
            try:
                for pid in self._pids:
                    self._tell_watchdog(pid)
                status = await process.wait()
            finally:
                self._watchdog = None
                process.stdin.close()
                await process.wait()
            log.warning("the watchdog ended with %s; starting another", describe(status))
            await asyncio.sleep(1)

    def _tell_watchdog(self, number: int) -> None:
        if self._watchdog is not None and self._watchdog.stdin is not None:
            self._watchdog.stdin.write(b"%d\n" % number)


class _Subprocess:
    def __init__(self, process: asyncio.subprocess.Process, launcher: Subprocesses) -> None:
        self._process, self._launcher = process, launcher

    async def wait(self) -> int:
        status = await self._process.wait()
        if sys.platform != "win32":
            watchdog.kill_tree(self._process.pid)
        self._launcher.forget(self._process.pid)
        return status

    def kill(self) -> None:
        if self._process.returncode is None:
            watchdog.kill_tree(self._process.pid)


async def _start(
    arguments: list[str], stdin: int, shared: socket.socket | None = None
) -> asyncio.subprocess.Process:
    handles = [] if shared is None else [shared.fileno()]
    options: dict[str, Any]
    if sys.platform == "win32":
        if shared is not None:
            shared.set_inheritable(True)
        options = {
            "creationflags": subprocess.CREATE_NEW_PROCESS_GROUP,
            "startupinfo": subprocess.STARTUPINFO(lpAttributeList={"handle_list": handles}),
        }
    else:
        options = {"start_new_session": True, "pass_fds": handles}
    return await asyncio.create_subprocess_exec(sys.executable, *arguments, stdin=stdin, **options)


def describe(status: int) -> str:
    with contextlib.suppress(ValueError):
        return f"signal {signal.Signals(-status).name}"
    return f"exit status {status}"
