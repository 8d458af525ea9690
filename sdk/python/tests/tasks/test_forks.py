"""A process that a task or a hook forks ends where that function does."""

import jobs
import pytest

ENDINGS = {"return": 0, "exit": 0, "exit 3": 3, "exit with text": 1, "raise": 1}


@pytest.mark.parametrize("flags", ["-c 1", "-c 10 -p 1"])
def test_a_fork_exits_and_says_nothing_of_the_job(workers, flags):
    workers.open("fork in hook")
    handles = [task.send(how) for task in (jobs.fork, jobs.fork_async) for how in ENDINGS]

    status, said = workers.run(f"{flags} --until-empty")

    assert [handle.result(0) for handle in handles] == [*ENDINGS.values()] * 2
    assert [handle.progress() for handle in handles] == [None] * 10
    assert (status, "failed" in said) == (0, False), said
    assert (said.count("OSError: in the fork"), said.count("last words")) == (2, 2)
    assert (workers.events("hook"), len(workers.events("down"))) == (["hook 0"], 1)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_so_does_one_in_a_test_s_own_process(app, leaseq_broker):
    handle = app.task(jobs.fork.function).send("exit 3")
    leaseq_broker.drain(app)

    assert (handle.result(0), handle.progress()) == (3, None)
