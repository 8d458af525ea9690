"""Empty tasks on leaseq. Like the others, the queue keeps nothing of a finished job."""

import leaseq

app = leaseq.App()
app.queue("default", retention=None)


@app.task
def empty(number: int) -> None:
    pass


@app.task
async def empty_async(number: int) -> None:
    pass
