"""`bimode-browser mcp`, through the official client."""

import asyncio
import base64
import io

import pytest
from mcp import Client, StdioServerParameters
from PIL import Image


@pytest.mark.parametrize(
    ("language", "forever"),
    [
        ("python", "import asyncio; open('began', 'w').close(); await asyncio.sleep(600)"),
        (
            "nodejs",
            "require('fs').writeFileSync('began', ''); await new Promise((done) => setTimeout(done, 6e5))",
        ),
    ],
)
def test_variables_outlive_a_cancelled_call_and_an_image_arrives_as_one(env, tmp_path, language, forever):
    async def use(client):
        async def run(code):
            return (await client.call_tool("run_code", {"code": code})).content

        (tool,) = (await client.list_tools()).tools
        assert "page.snapshot()" in tool.description
        await run("x = 6")
        running = asyncio.create_task(run(forever))
        while not (tmp_path / "began").exists():
            await asyncio.sleep(0.02)
        running.cancel()
        assert (await run("x * 7"))[0].text == "42\n"
        text, image = await run("await browser.show(await page.screenshot())")
        assert (
            Image.open(io.BytesIO(base64.b64decode(image.data))).width == 1280 and "Image, 1280" in text.text
        )
        assert (await client.call_tool("run_code", {"cod": "1"})).is_error

    async def main():
        program = StdioServerParameters(
            command="bimode-browser", args=["mcp", language], env=env, cwd=tmp_path
        )
        async with Client(program) as client:
            await use(client)

    asyncio.run(main())
