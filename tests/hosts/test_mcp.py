import base64
import os
import sys

import anyio
from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client

from helpers import flat
from solpi.system.images import decode


def test_a_client_gets_real_images_the_policies_and_only_the_project(write, project):
    write("a.png", flat().data)
    write("a.py", "")
    write("../outside.png", flat().data)
    server = StdioServerParameters(
        command=sys.executable, args=["-m", "solpi", "mcp"], env=dict(os.environ)
    )

    async def session():
        async with (
            stdio_client(server, sys.__stderr__) as streams,
            ClientSession(*streams) as client,
        ):
            start = await client.initialize()
            names = [tool.name for tool in (await client.list_tools()).tools]
            calls = [
                await client.call_tool("magnify", {"image": name})
                for name in ("a.png", "../outside.png")
            ]
            calls.append(await client.call_tool("fit", {"scene": "a.py", "reference": "a.png"}))
            return start.instructions, names, *calls

    instructions, names, inside, outside, code = anyio.run(session)
    assert "change only what is wrong" in instructions
    assert names == ["obs_recall", "magnify", "compare", "frames", "fit", "undo"]
    assert decode(base64.b64decode(inside.content[1].data)).getpixel((99, 99)) == (255, 0, 0)
    assert outside.is_error
    assert "stays inside" in outside.content[0].text
    assert "not allowed to run the code in a.py" in code.content[0].text
