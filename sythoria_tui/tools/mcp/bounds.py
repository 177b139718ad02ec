"""A limit on one message from a server. The official client would hold any, several times over."""

import codecs
import json
import re
from collections.abc import AsyncIterator

import httpx2

from sythoria_tui.domain.patterns import lazy_re

LARGEST_MESSAGE = 32 << 20
_ENDS = 2000
_ID, _VERSION = rb'"id"\s*:\s*(\d+|"[\w-]*")', rb'"jsonrpc"\s*:\s*"2\.0"'
_ID_FIRST = lazy_re(rb'\s*\{\s*(?:%b\s*,\s*)?%b\s*,\s*(?:%b\s*,\s*)?"(?:result|error)"' % (_VERSION, _ID, _VERSION))
_ID_LAST = lazy_re(rb"%b\s*(?:,\s*%b\s*)?\}\s*\Z" % (_ID, _VERSION))
_IS_ANSWER = lazy_re(rb'\s*\{\s*(?:%b\s*,\s*)?"(?:result|error)"' % _VERSION)
_TOO_LARGE = f"its answer was over {LARGEST_MESSAGE >> 20} MiB, and was dropped. The tool did run; ask it for less"


async def bounded_lines(stdout: AsyncIterator[bytes], encoding: str, errors: str) -> AsyncIterator[str]:
    """The server's output, in which an error stands for an answer that is too long. Any other such line is left out."""
    line, head, is_answered = bytearray(), b"", False
    async for chunk in stdout:
        for piece in re.findall(rb"[^\n]*\n|[^\n]+", chunk):
            line += piece
            if not head and len(line) > LARGEST_MESSAGE:
                head = bytes(line[:_ENDS])
            if head:
                line = line[-_ENDS:]
                last = _ID_LAST.search(line) if piece.endswith(b"\n") and _IS_ANSWER.match(head) else None
                if not is_answered and (found := _ID_FIRST.match(head) or last):
                    is_answered = True
                    yield _error(found[1].decode(), head)
            if piece.endswith(b"\n"):
                text = "" if head else codecs.decode(line, encoding, errors)
                line, head, is_answered = bytearray(), b"", False
                yield text


def _error(request: str, head: bytes) -> str:
    message = f"{_TOO_LARGE}. It began: {head[:600].decode(errors='ignore')}"
    return (
        json.dumps({"jsonrpc": "2.0", "id": json.loads(request), "error": {"code": -32603, "message": message}}) + "\n"
    )


class TooLarge(httpx2.ReadError):
    pass


class BoundedBody(httpx2.AsyncByteStream):
    def __init__(self, body: httpx2.AsyncByteStream) -> None:
        self._body = body

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self._body:
            if (size := size + len(chunk)) > LARGEST_MESSAGE:
                raise TooLarge(_TOO_LARGE)
            yield chunk

    async def aclose(self) -> None:
        await self._body.aclose()
