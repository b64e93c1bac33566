"""The least that any Playwright tool could do: one warm page, and a socket whose text is executed on it."""

import asyncio
import sys
import textwrap

from playwright.async_api import async_playwright

CLIENT = (
    "import socket, sys; s = socket.socket(socket.AF_UNIX); s.connect(sys.argv[1]); "
    "s.sendall(sys.stdin.buffer.read()); s.shutdown(socket.SHUT_WR); print(s.makefile().read())"
)


async def main(path, chromium):
    playwright = await async_playwright().start()
    page = await (await playwright.chromium.launch(executable_path=chromium)).new_page()

    async def serve(reader, writer):
        names = {"page": page, "print": lambda value: writer.write(str(value).encode())}
        exec("async def code():\n" + textwrap.indent((await reader.read()).decode(), " "), names)
        await names["code"]()
        writer.close()

    server = await asyncio.start_unix_server(serve, path)
    print("ready", flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
