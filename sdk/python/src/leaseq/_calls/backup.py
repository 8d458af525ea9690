"""Backups of a whole broker, which `leaseq restore` reads."""

from collections.abc import AsyncIterator
from dataclasses import dataclass, field

from .. import _wire as wire
from .._connection.call import Call
from .caller import Caller


@dataclass(frozen=True, slots=True)
class BackupChunk:
    """The next bytes of a backup file."""

    data: bytes = field(repr=False)
    done_bytes: int
    total_bytes: int
    """The bytes that the broker has to go through. The file is about this large, or smaller."""


class BackupCalls(Caller):
    async def backup(self) -> AsyncIterator[BackupChunk]:
        """Reads a backup of the broker as it is now. The chunks' `data`, in order, is the file.

        A client reads one backup at a time. It fails with `BackupInterrupted` if the client starts
        another, if the connection is lost, or if it is not read for two minutes.
        """
        request = wire.Backup()
        while True:
            reply = await self._call(Call(wire.ClientFrame(backup=request), "backup_chunk"))
            chunk, data = reply.backup_chunk, reply.backup_chunk.data
            yield BackupChunk(data, chunk.done_bytes, chunk.total_bytes)
            if chunk.last:
                return
            request = wire.Backup(id=chunk.id, offset=request.offset + len(data))
