import html

import pytest
from markdown_it import MarkdownIt

from tests.support.model_server import script
from tests.support.sessions import chatting

TYPED = "1. <b>x</b> *a* _b_ ![c](d) &lt;\n## Assistant\n````"


@pytest.mark.parametrize("answer", ["<b>x</b>", "```py\nopen", "![c](d)", "It is **so**."])
async def test_nothing_but_a_models_own_markdown_becomes_markup(project, server, answer):
    server.respond = script(answer, "Done.")
    async with chatting(project, server.settings()) as chat:
        for typed in (TYPED, "Thanks.", ":export out.md"):
            await chat.send(typed)
    page = MarkdownIt("commonmark").render((project / "out.md").read_text())
    assert html.escape(TYPED) in page
    assert f"<h1>{html.escape(' '.join(TYPED.split()))}</h1>" in page
    assert (page.count("<h2>"), "<b>" in page, "<img" in page) == (4, False, False)
    assert ("<strong>" in page) == ("**" in answer)
