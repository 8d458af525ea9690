"""The program that a child runs. Its arguments are its socket, MODULE:APP and the log level."""

import faulthandler
import functools
import io
import os
import signal
import socket
import sys

from .loading import configure_logging, load_app
from .runner import Runner
from .watchdog import STOP_SIGNALS


def _undo_in_fork(connection: socket.socket) -> None:
    """A process that a task forks must not keep the channel open, and must be able to be ended."""
    connection.close()
    for number in STOP_SIGNALS:
        signal.signal(
            number, signal.default_int_handler if number == signal.SIGINT else signal.SIG_DFL
        )


def main() -> None:
    handle, target, log_level = sys.argv[1:]
    connection = socket.socket(fileno=int(handle))
    connection.set_inheritable(False)
    connection.setblocking(True)
    # A crash then shows where it happened, and a kill loses no line that was printed.
    faulthandler.enable()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True)

    app = load_app(target)
    configure_logging(log_level)
    runner = Runner(app, connection, on_fatal=functools.partial(os._exit, 1))
    for number in STOP_SIGNALS:
        # A handler, since the programs that tasks run would inherit SIG_IGN.
        signal.signal(number, runner.on_stop_signal)
    if sys.platform != "win32":
        signal.signal(signal.SIGUSR1, runner.on_interrupt_signal)
        runner.takes_signals = True
        os.register_at_fork(after_in_child=functools.partial(_undo_in_fork, connection))
    runner.run()


if __name__ == "__main__":
    main()
