"""The example's app, with a query that gives no more rows than the file ROWS allows so far."""

import os
import time
from pathlib import Path

import tasks

app = tasks.app
read_page = tasks.read_page


def read_allowed_page(account, first, end):
    Path(os.environ["EVENTS"]).with_name(f"read-{first}-{os.getppid()}").touch()
    while end > int(Path(os.environ["ROWS"]).read_text() or 0):
        time.sleep(0.01)
    return read_page(account, first, end)


tasks.read_page = read_allowed_page
