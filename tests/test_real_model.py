"""The whole way with a real model. It downloads SmolLM2-135M (270 MB) from Hugging Face."""

import pytest

from sythoria_tui import Settings
from sythoria_tui.domain.entries import AssistantMessage
from sythoria_tui.providers.local import launch
from tests.support.sessions import chatting


@pytest.mark.needs("model hub", "import xllamacpp")
async def test_smollm2_answers_about_an_attached_file_within_a_small_window(project, monkeypatch):
    # Sampled, even at a low temperature, so small a model now and then gets the name wrong.
    monkeypatch.setitem(launch._TINY_SAMPLING, "temp", 0.0)
    (project / "notes.txt").write_text("The name of the cat is Biscuit.\n")
    (project / "numbers.txt").write_text(" ".join(map(str, range(10**6, 10**6 + 3000))))
    settings = Settings(
        provider="local", model="HuggingFaceTB/SmolLM2-135M-Instruct", context_size=2048, max_output=40, tools=()
    )
    async with chatting(project, settings) as chat:
        said = await chat.send("Read @notes.txt. What is the name of the cat?")
        assert "tiny model" in said
        assert "Biscuit" in said
        assert "refused" not in await chat.send("What is in @numbers.txt?")
        assert chat.of("context")[-1].condensed == 1
        assert all(0 < answer.usage.input <= 2048 - 40 for answer in await chat.entries(AssistantMessage))
