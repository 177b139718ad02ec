"""A downloaded page as a tool's result."""

import asyncio
import codecs
import os
import re
import sys
from pathlib import Path

from sythoria_tui.domain.errors import ToolError
from sythoria_tui.domain.patterns import lazy_re
from sythoria_tui.domain.text import one_line, printable
from sythoria_tui.domain.tools import ToolContext, ToolOutput
from sythoria_tui.tools.filters import KEPT_BYTES, run_filter
from sythoria_tui.tools.web.download import SECONDS, Page
from sythoria_tui.workspace.files.images import caption, prepare_image

_CONVERTER = Path(__file__).with_name("to_markdown.py")
_TEXT = lazy_re(r"text/.*|.*[/+](?:json|xml|yaml|toml|javascript|x-sh|x-yaml|x-ndjson|octet-stream)|")
_HTML = lazy_re(rb"\W*<(?:!doctype html|html)", re.IGNORECASE)
_MOST_TAGS = 50_000  # converting takes time for each
_LONGEST_ERROR_PAGE = 1000


async def output_of(page: Page, context: ToolContext) -> ToolOutput:
    response, address = page.response, one_line(str(page.url), 300)
    if page.moved_to:
        return ToolOutput(
            f"{address} redirects to another host or port: {one_line(page.moved_to, 2000)}\nFetch that to go on."
        )
    kind = response.headers.get("content-type", "").partition(";")[0].strip().lower()
    if response.is_success and kind.startswith("image/") and "svg" not in kind and not page.is_cut:
        image = await asyncio.to_thread(prepare_image, page.body, address, context)
        return ToolOutput(caption(image), images=(image,))
    is_html = "html" in kind or (not kind and _HTML.match(page.body[:1024]))
    text, is_cut = await _markdown(page, address) if is_html else _plain(page, kind, address)
    text = await asyncio.to_thread(printable, text)
    if not response.is_success:
        status = one_line(f"{response.status_code} {response.reason_phrase}")
        raise ToolError(f"{address} answered HTTP {status}.\n{text[:_LONGEST_ERROR_PAGE]}".strip())
    if page.is_cut or is_cut:
        text += "\n[The page is cut here: it is too long to fetch whole.]"
    return ToolOutput(text or "The page has no text. It may need JavaScript, which is not run.")


async def _markdown(page: Page, address: str) -> tuple[str, bool]:
    """With whether its end is missing."""
    html = b"<".join(page.body.split(b"<", _MOST_TAGS + 1)[: _MOST_TAGS + 1])
    program = [sys.executable, "-P", str(_CONVERTER), str(page.url), _charset(page)]
    answer = await run_filter(program, html, _CONVERTER.parent, os.environ, SECONDS)
    if answer.code != 0:
        cause = one_line(answer.err.strip().rpartition("\n")[2]) if answer.code else f"it took over {SECONDS} s"
        raise ToolError(f"Cannot turn {address} into Markdown: {cause}.")
    return answer.out, len(html) < len(page.body) or len(answer.out.encode()) >= KEPT_BYTES


def _plain(page: Page, kind: str, address: str) -> tuple[str, bool]:
    text = page.body[:KEPT_BYTES].decode(_charset(page) or "utf-8", "replace").removeprefix("\ufeff")
    if _TEXT.fullmatch(kind) and "\0" not in text:
        return text, len(page.body) > KEPT_BYTES
    if page.response.is_success:
        raise ToolError(f"{address} is {one_line(kind) or 'binary'}, and not text.")
    return "", False


def _charset(page: Page) -> str:
    """As its header says, if it does. On the web, Latin-1 stands for Windows-1252."""
    named = page.response.encoding if page.response.charset_encoding else None
    return "cp1252" if named and codecs.lookup(named).name == "iso8859-1" else named or ""
