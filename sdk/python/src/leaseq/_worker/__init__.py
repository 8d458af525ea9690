"""The worker: a supervisor that holds the leases, and child processes that run the tasks.

In the supervisor's process:

- `supervisor` receives as many messages as there are free slots, and leads the shutdown.
- `lease` keeps one job's lease and timeout, and tells the broker how the job ended.
- `link` repeats calls through outages, and listens for cancels.
- `pool` gives jobs to children, and replaces those that die, hang or are used up.
- `process` starts and ends one child, and `watchdog` ends them all if the supervisor is killed.

In a child, `runner` takes jobs from the `channel`, and `attempt` runs each, on the event loop or on
one of the `threads`.
"""
