"""The export itself. Run its worker from this folder: python -m leaseq worker tasks:app

A job may run twice, after a deploy or a crash. So the file is named after the job, and its progress
is a checkpoint from which the next run goes on.
"""

import json
import os
import time
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

import leaseq

FOLDER = Path(os.environ.get("EXPORTS_FOLDER", "exported"))
PAGE_ROWS = 100

app = leaseq.App()
app.queue("exports", retention=timedelta(days=7), max_leased_per_group=2)


@dataclass
class Checkpoint:
    rows: int = 0
    size: int = 0


@dataclass
class Export:
    file: str
    rows: int


def read_page(account: str, first: int, end: int) -> bytes:
    """Stands for a slow query."""
    time.sleep(0.05)
    return "".join(f"{account},{row}\n" for row in range(first, end)).encode()


@app.task(queue="exports", timeout=600)
def export(account: str, rows: int) -> Export:
    job = leaseq.current_job()
    FOLDER.mkdir(parents=True, exist_ok=True)
    path = FOLDER / f"{job.id}.csv"
    done = Checkpoint(**json.loads(job.last_progress or "{}")) if path.exists() else Checkpoint()
    try:
        with path.open("ab") as file:
            file.truncate(done.size)
            while done.rows < rows:
                end = min(done.rows + PAGE_ROWS, rows)
                size = file.write(read_page(account, done.rows, end))
                file.flush()
                os.fsync(file.fileno())
                done = Checkpoint(end, done.size + size)
                job.progress(done)
    except leaseq.Cancelled:
        if job.cancelled == "cancel":
            path.unlink()
        raise
    return Export(path.name, rows)
