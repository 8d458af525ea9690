"""Makes each call succeed on a cluster, and checks its reply against the description.

Generated requests cannot do that, since they never have a real id or receipt.
"""

import sys

import schemathesis

schema = schemathesis.openapi.from_url(sys.argv[1])
made = set()


def call(name, path=None, query=None, **body):
    operation = schema.find_operation_by_id(name)
    case = operation.Case(path_parameters={"queue": "q", **(path or {})}, query=query, **body)
    response = case.call()
    assert response.status_code == 200, (name, response.text)
    operation.validate_response(response)
    made.add(name)
    return response.content if name == "backup" else response.json()


def send(body, **query):
    query = {name.replace("_", "-"): value for name, value in query.items()}
    return call("send", query=query, body=body, media_type="application/octet-stream")


def receive():
    return {"receipt": call("receive", query={"wait": "30s"})["messages"][0]["receipt"]}


call("create_queue", body={"retention": "1h", "max_messages": None})
call("update_queue", body={"visibility_timeout": "1h", "rate_limit": "1000/s"})
call("pause_queue", query={"for": "1h"})
call("resume_queue")

group = {"group": "a/b"}
call("update_queue", body={"breaker": "group", "rate_limit_per_group": "1000/s"})
call("set_group", query=group, body={"rate_limit": "5/s", "max_leased": 2, "max_messages": None})
call("pause_queue", query={**group, "for": "1h"})
assert call("list_groups", query={"sort": "oldest", "only": "paused"})["total"] == 1
call("resume_queue", query=group)
call("get_group", query=group)
call("unset_group", query=group)

job = {"id": send(b"\xff", delay="1h", group="g", header="a=b")["id"]}
call("reschedule", job, {"delay": "0s"})
call("release", body=receive())
call("release", body={**receive(), "delay": "1ms", "whole_group": True})
call("nack", body={**receive(), "reason": "busy", "delay": "0s"})
lease = receive()
call("extend", body={**lease, "by": "1h", "progress": "x" * 5000})
call("watch", body=lease)
follow_up = {"queue": "q", "message": {"body": "next"}}
call("ack", body={**lease, "result_base64": "/w==", "send": [follow_up]})
call("get", job)
call("find", job)
call("ack_batch", body={"acks": [{**receive(), "result": "done"}, {"receipt": "00"}]})

key = {"unique-key": "k"}
replaced = {"id": send(b"old", unique_key="k")["id"]}
send(b"new", unique_key="k", replace="true", **{"await": "0s"})
call("get", replaced)
call("get_by_key", query=key)
call("reschedule_by_key", query={**key, "delay": "1h"})
call("cancel_by_key", query=key)
call("cancel", {"id": send(b"")["id"]})

call("send_batch", body={"messages": [{"body": "poison"}, {"group": "x" * 600}]})
call("nack", body={**receive(), "permanent": True})
dlq = {"queue": "q.dlq"}
call("peek", dlq)
call("summarize_failures", dlq)
cutoff = {"cutoff": call("purge", dlq, {"dry-run": "true"})["cutoff"]}
redrive = {"id": call("start_redrive", dlq, cutoff)["id"]}
call("get_redrive", redrive)
call("cancel_redrive", redrive)
call("list_redrives")
call("purge")

schedule = {"name": "s"}
call("create_schedule", schedule, body={"queue": "q", "cron": "@daily", "body_base64": "/w=="})
call("trigger_schedule", schedule)
call("pause_schedule", schedule)
call("list_schedules")
call("resume_schedule", schedule)
call("update_schedule", schedule, body={"every": "1h", "body": "text", "missed": "all"})
call("get_schedule", schedule)
call("delete_schedule", schedule)

flow = {"id": call("create_flow", body={"then": {"queue": "q"}, "key": "k"})["id"]}
call("create_flow", body={"then": {"queue": "q"}, "parent": flow["id"], "on_failure": "cancel"})
send(b"member", flow=flow["id"])
call("peek", query={"flow": flow["id"]})
call("seal_flow", flow)
call("list_flows")
call("cancel_flow", flow)
call("get_flow", flow)

call("get_queue")
call("list_queues")
call("get_history")
call("get_plan", query={"workers": 1, "job-time": "1s", "arrivals": "2/s:5s", "poison": "1%"})
call("get_token")
call("backup")
call("delete_queue")
node = next(it for it in call("get_cluster")["nodes"] if it["role"] == "follower")
call("add_node", {"id": node["id"]}, body={"address": node["address"]})
call("remove_node", {"id": node["id"]})

paths = schema.raw_schema["paths"].values()
described = {operation["operationId"] for path in paths for operation in path.values()}
# Only a temporary broker moves its clock.
assert described - made == {"advance_clock"}, described - made
