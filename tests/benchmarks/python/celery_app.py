"""An empty task on Celery, which acks before it runs a job and keeps no result."""

import os

import celery

app = celery.Celery(broker=os.environ["VALKEY_URL"])
app.conf.task_ignore_result = True


@app.task(name="empty")
def empty(number: int) -> None:
    pass
