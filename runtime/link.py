"""The daemon's end of one client's connection."""

import asyncio

from . import wire
from .wire import Message


class Link:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer

    @property
    def closed(self) -> bool:
        return self._writer.is_closing()

    async def receive(self) -> Message | None:
        """None once the client has gone."""
        try:
            length = wire.body_length(await self._reader.readexactly(wire.HEADER_BYTES))
            return wire.decode(await self._reader.readexactly(length))
        except (EOFError, OSError, ValueError):
            return None

    def send(self, message: Message) -> None:
        # No waiting for a slow client: the output cap bounds what can pile up.
        if not self.closed:
            self._writer.write(wire.encode(message))

    def output(self, stream: int, text: str) -> None:
        self.send({"stream": stream, "text": text})

    def close(self) -> None:
        self._writer.close()
