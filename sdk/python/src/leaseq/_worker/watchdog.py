"""Ends a worker's children, with all that they started, once the supervisor is gone.

A child cannot do this for itself while a task holds the GIL. So this file also runs as a program,
which reads a line `PID` for each child that starts and `-PID` for each that has ended. Its input
ends when the supervisor does.
"""

import contextlib
import os
import signal
import subprocess
import sys

#: The ways in which the system asks a program to stop.
STOP_SIGNALS = [
    getattr(signal, name)
    for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")
    if hasattr(signal, name)
]


def kill_tree(pid: int) -> None:
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(pid)], capture_output=True, check=False)
    else:
        # macOS says PermissionError of a group that has only zombies left.
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, signal.SIGKILL)


def main() -> None:
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    children = set()
    for pid in map(int, sys.stdin):
        if pid > 0:
            children.add(pid)
        else:
            children.discard(-pid)
    for pid in children:
        kill_tree(pid)


if __name__ == "__main__":
    main()
