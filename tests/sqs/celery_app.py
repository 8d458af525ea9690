"""Tasks that leave a line in a file for each thing that they do."""

import os
import time
from pathlib import Path

from celery import Celery

ADDRESS = os.environ["AWS_ENDPOINT_URL"].removeprefix("http://")

app = Celery(broker=f"sqs://root:hunter2-hunter2-root@{ADDRESS}")
app.conf.task_acks_late = True
app.conf.broker_transport_options = {
    "region": "us-east-1",
    "is_secure": False,
    "wait_time_seconds": 1,
    "visibility_timeout": 5,
}


def note(path, line):
    with open(path, "a") as file:
        print(line, file=file)


@app.task
def add(path, first, second):
    note(path, first + second)


@app.task(bind=True)
def fail_once(task, path):
    note(path, f"try {task.request.retries}")
    if task.request.retries == 0:
        raise task.retry(countdown=0)


@app.task
def hang_once(path):
    is_first = not Path(path).exists()
    note(path, "started")
    time.sleep(3600 if is_first else 0)
    note(path, "finished")
