"""The asyncio client among tasks, event loops and forks."""

import asyncio
import gc
from concurrent.futures import ThreadPoolExecutor

import leaseq

from .support import PATIENCE, bodies, run_script


def test_thousands_of_concurrent_sends_keep_their_order(observer, url, queue):
    async def main():
        async with leaseq.AsyncClient(url) as client:
            await asyncio.gather(*(client.send(queue, str(n)) for n in range(5000)))

    asyncio.run(main())
    assert bodies(observer, queue) == [str(n).encode() for n in range(5000)]


def test_more_polls_than_a_broker_allows_wait_their_turn_and_hold_up_no_send(url, queue):
    async def main():
        async with leaseq.AsyncClient(url) as client:
            await client.connect()
            polls = [asyncio.create_task(client.receive(queue, wait=300)) for _ in range(5000)]
            await asyncio.sleep(0)
            await client.send_batch(queue, ["x"] * 5000)
            return await asyncio.wait_for(asyncio.gather(*polls), PATIENCE)

    assert [len(deliveries) for deliveries in asyncio.run(main())] == [1] * 5000


def test_messages_that_arrived_but_were_never_taken_are_released(observer, url, queue):
    async def main():
        async with leaseq.AsyncClient(url) as client:
            await client.send(queue, "x")
            receive = client.receive(queue)
            # By hand, so that it can be left between its reply and its return.
            await asyncio.wait([receive.send(None)])
            assert observer.queue(queue).stats.leased == 1
            receive.close()

    asyncio.run(main())
    assert [delivery.receive_count for delivery in observer.receive(queue)] == [1]


def test_the_end_of_the_loop_releases_what_a_cancelled_receive_leased(observer, url, queue):
    client = leaseq.AsyncClient(url)

    async def main():
        await client.connect()
        poll = asyncio.create_task(client.receive(queue, wait=300))
        await asyncio.sleep(0.1)
        observer.send(queue, "on its way")
        poll.cancel()

    asyncio.run(main())
    assert [delivery.receive_count for delivery in observer.receive(queue)] == [1]


def test_one_client_serves_loops_one_after_another_and_side_by_side(observer, url, queue):
    client = leaseq.AsyncClient(url)
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda n: asyncio.run(client.send(queue, str(n))), range(20)))
    asyncio.run(client.queues())
    assert sorted(map(int, bodies(observer, queue))) == list(range(20))
    assert len(client._drivers._drivers) == 1


def test_a_dropped_client_closes_its_connection(url):
    async def main():
        client = leaseq.AsyncClient(url)
        await client.queues()
        socket = client._drivers.current()._stream.socket
        del client
        gc.collect()
        while socket.fileno() != -1:
            await asyncio.sleep(0.005)

    asyncio.run(asyncio.wait_for(main(), PATIENCE))


def test_a_child_that_is_forked_within_the_loop_leaves_its_parent_alone(observer, url, queue):
    script = """
        import asyncio, multiprocessing

        client = leaseq.AsyncClient(url)

        async def main():
            await client.send(queue, "before")
            stream = client._drivers.current()._stream
            child = multiprocessing.get_context("fork").Process(
                target=lambda: asyncio.run(client.send(queue, "child"))
            )
            child.start()
            child.join()
            await client.send(queue, "after")
            assert child.exitcode == 0 and client._drivers.current()._stream is stream

        asyncio.run(main())
    """
    run_script(script, url, queue)
    assert bodies(observer, queue) == [b"before", b"child", b"after"]
