import json

from django.tasks import task

import leaseq


def tenant_of(task, args, kwargs):
    return kwargs.get("tenant")


@task
def call(tenant, is_refused=False):
    if is_refused:
        raise leaseq.Postpone("rate_limited", delay=600, whole_group=True)
    return leaseq.current_job().group


@task
def add(*numbers, start=0):
    return sum(numbers, start)


@task(takes_context=True, queue_name="mail")
async def second_time(context):
    if context.attempt == 1:
        raise KeyError("first")
    return [context.task_result.id, context.task_result.errors[0].exception_class_path]


@task
def parse(text):
    return json.loads(text)
