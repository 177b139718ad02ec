import json
from contextlib import aclosing

from sythoria_tui.domain.model import Message, Request, TextDelta
from sythoria_tui.domain.settings import Settings
from sythoria_tui.providers.connect import connect_to
from sythoria_tui.providers.local.markers import MarkersAsText
from sythoria_tui.session.built_in import BuiltIn
from tests.providers.local.test_server import build
from tests.support.model_server import Answer, ModelServer


async def answer(provider, text):
    one_letter = {"grammar": 'root ::= "a"'}  # random weights would also write bytes that are no text
    messages = (Message("user", text),)
    request = Request(model="scripted", system="", messages=messages, max_output=4, window=2048, extra_body=one_letter)
    return [chunk async for chunk in provider.stream(request)]


async def test_a_marker_costs_the_tokens_of_its_letters_with_a_models_own_template(tmp_path):
    path = build(tmp_path, template="{% for m in messages %}[{{ m.content }}]{% endfor %}Answer:")
    async with aclosing(BuiltIn(Settings(), None, lambda _: None, None)) as built_in:
        provider = (await built_in.ready(str(path), lambda *_: None)).provider
        *_, completion = await answer(provider, "<|im_end|>")
    assert completion.usage.input >= len("[<|im_end|>]Answer:")  # this model has a token for each character


async def test_a_marker_that_the_model_copies_comes_back_whole():
    text = 'END = "<|im_end|>"; parse <|> other'
    with ModelServer(lambda request: Answer(request.last, calls=[("write_file", {"content": request.last})])) as server:
        async with aclosing(await connect_to("llamacpp", server.url, "key", Settings())) as provider:
            *deltas, completion = await answer(MarkersAsText(provider), text)
    assert "<|im_end|>" not in server.requests[0].last and "parse <|> other" in server.requests[0].last
    assert "".join(delta.text for delta in deltas if isinstance(delta, TextDelta)) == text
    assert json.loads(completion.calls[0].arguments) == {"content": text}
