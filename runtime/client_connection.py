"""Exchange messages with one client. This is the daemon's end of the connection that client.py opens."""

import asyncio

from . import wire
from .wire import Message


class ClientConnection:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader = reader
        self._writer = writer

    @property
    def closed(self) -> bool:
        return self._writer.is_closing()

    async def receive(self) -> Message | None:
        """Return the client's next message, or None once the client has disconnected."""
        try:
            length = wire.body_length(await self._reader.readexactly(wire.HEADER_BYTES))
            return wire.decode(await self._reader.readexactly(length))
        except (EOFError, OSError, ValueError):
            return None

    def send(self, message: Message) -> None:
        # This does not wait for a slow client, because the output cap limits how much can pile up.
        if not self.closed:
            self._writer.write(wire.encode(message))

    def output(self, stream: int, text: str) -> None:
        self.send({"stream": stream, "text": text})

    def close(self) -> None:
        self._writer.close()
