"""A real repository, served over smart HTTP by `git http-backend`."""

import asyncio
import os
from email.parser import BytesHeaderParser
from pathlib import Path

from aiohttp import web

from . import processes

FILE = "README.md"


async def create(folder: Path) -> None:
    (folder / FILE).write_text("A repository to clone.\n")
    git = ["git", "-c", "user.name=Arena", "-c", "user.email=arena@forge.test"]
    for arguments in (["init"], ["add", FILE], ["commit", "--message", "Start"]):
        if not await processes.run([*git, *arguments], folder):
            raise RuntimeError(f"git {arguments[0]} failed: {processes.output(folder)}")


async def answer(request: web.BaseRequest, folder: Path, path_within: str) -> web.Response:
    variables = {
        "PATH": os.environ["PATH"],
        "GIT_PROJECT_ROOT": str(folder),
        "GIT_HTTP_EXPORT_ALL": "1",
        "GIT_PROTOCOL": request.headers.get("Git-Protocol", ""),
        "PATH_INFO": f"/.git{path_within}",
        "QUERY_STRING": request.query_string,
        "REQUEST_METHOD": request.method,
        "CONTENT_TYPE": request.content_type,
    }
    pipe = asyncio.subprocess.PIPE
    backend = await asyncio.create_subprocess_exec("git", "http-backend", env=variables, stdin=pipe, stdout=pipe)
    output, _ = await backend.communicate(await request.read())
    head, _, body = output.partition(b"\r\n\r\n")
    headers = dict(BytesHeaderParser().parsebytes(head).items())
    status = int(headers.pop("Status", "200").split()[0])
    return web.Response(status=status, headers=headers, body=body)
