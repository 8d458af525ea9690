import contextlib
import json
import os
import subprocess
import sys
import textwrap
import time

BINARY = os.environ.get("LEASEQ_BINARY", "leaseq")
PATIENCE = 60
"""Turns a hang into a failure."""


@contextlib.contextmanager
def running_broker(*arguments):
    """Gives the address of a temporary broker."""
    ports = ["--listen", "127.0.0.1:0", "--http-listen", "127.0.0.1:0"]
    command = [BINARY, "serve", "--temporary", "--json", *ports, *arguments]
    environment = {"PATH": os.environ["PATH"]}
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) as broker:
        try:
            yield json.loads(broker.stdout.readline())["url"].partition("://")[2]
        finally:
            broker.terminate()


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.005)


def run_script(script, url, queue):
    """Runs a script that has `url` and `queue`, and must end by itself with no warning."""
    script = f"import leaseq\nurl, queue = {url!r}, {queue!r}\n{textwrap.dedent(script)}"
    flags = ["-W", "default", "-W", "ignore::DeprecationWarning"]
    ended = subprocess.run(
        [sys.executable, *flags, "-c", script],
        capture_output=True,
        text=True,
        timeout=PATIENCE,
        check=False,
    )
    assert (ended.returncode, ended.stderr) == (0, ""), ended.stderr
    return ended.stdout


def bodies(client, queue):
    found, after = [], 0
    while after is not None:
        page = client.peek(queue, max_messages=1000, after=after)
        found, after = found + [status.body for status in page.messages], page.next
    return found
