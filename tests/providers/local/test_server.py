import asyncio
import random
import sys
from contextlib import aclosing

import httpx
import msgspec
import pytest

from sythoria_tui.domain.errors import ProviderError
from sythoria_tui.features.guide.plugin import _GRAMMAR
from sythoria_tui.providers.local.convert import convert
from sythoria_tui.providers.local.header import read_header
from sythoria_tui.providers.local.launch import launch
from tests.support.model_hub import checkpoint, smollm3
from tests.support.processes import descendants, is_alive
from tests.support.sessions import until

GRAMMAR = _GRAMMAR.replace("LINES", "300")
TOOL = {"type": "function", "function": {"name": "read_file", "description": "Reads it", "parameters": {}}}
CALL = {"id": "1", "type": "function", "function": {"name": "read_file", "arguments": '{"path": "a.txt"}'}}


def build(folder, **changes):
    for name, data in checkpoint(**changes).items():
        (folder / name).write_bytes(data)
    convert(folder, ["model.safetensors"], folder / "my modèl.gguf", lambda *_: None)
    return folder / "my modèl.gguf"


@pytest.fixture
def model(tmp_path):
    return build(tmp_path)


async def start(path, window=None):
    return await launch(str(path), window, lambda *_: None)


async def post(server, path, key=None, **body):
    async with httpx.AsyncClient(headers={"authorization": f"Bearer {key or server.key}"}, timeout=60) as client:
        return await client.post(server.url.removesuffix("/v1") + path, json=body)


async def chat(server, text, key=None):
    messages = [{"role": "user", "content": text}]
    return await post(server, "/v1/chat/completions", key, messages=messages, max_tokens=1)


async def prompt(server, *messages):
    return (await post(server, "/apply-template", messages=messages, tools=[TOOL])).json()["prompt"]


def children(process=None):
    return [child for child, line in descendants(process).items() if "providers.local" in " ".join(line)]


async def test_the_server_is_private_silent_and_gone_once_closed(model, capfd):
    async with aclosing(await start(model)) as server:
        [child] = children()
        assert (server.model, server.window, server.tiny) == ("my modèl", 2048, True)
        assert {socket.laddr.ip for socket in child.net_connections()} == {"127.0.0.1"}
        assert server.key not in f"{child.cmdline()} {child.environ()} {server}"
        assert (await chat(server, "hello", key="wrong")).status_code == 401
        assert (await chat(server, "hello")).json()["usage"]["completion_tokens"] == 1
    assert not child.is_running()
    assert capfd.readouterr() == ("", "")


async def test_requests_at_once_each_get_the_whole_window(model):
    async with aclosing(await start(model, 1024)) as server:
        replies = await asyncio.gather(*(chat(server, letter * 900) for letter in "cdefghijkl"))
        assert all(reply.json()["usage"]["prompt_tokens"] > 900 for reply in replies)
        assert (await chat(server, "z" * 1100)).json()["error"]["n_ctx"] == server.window == 1024


async def test_the_window_stops_at_the_trained_length(model):
    async with aclosing(await start(model, 10**9)) as server:
        assert (await chat(server, "z" * 2100)).json()["error"]["n_ctx"] == server.window == 2048


async def test_the_server_ends_when_its_parent_is_killed(model):
    program = (
        "import asyncio, sys\n"
        "from sythoria_tui.providers.local.launch import launch\n"
        "async def main():\n"
        "    server = await launch(sys.argv[1], None, lambda *_: None)\n"
        "    print(server.url, flush=True)\n"
        "    await asyncio.Event().wait()\n"
        "asyncio.run(main())"
    )
    parent = await asyncio.create_subprocess_exec(sys.executable, "-c", program, model, stdout=asyncio.subprocess.PIPE)
    try:
        assert (await parent.stdout.readline()).startswith(b"http://127.0.0.1:")
        [child] = children(parent.pid)
    finally:
        parent.kill()
        await parent.wait()
    await until(lambda: not is_alive(child))


async def test_a_cancelled_launch_leaves_no_process(model):
    launching = asyncio.create_task(start(model))
    [child] = await until(children)
    launching.cancel()
    with pytest.raises(asyncio.CancelledError):
        await launching
    assert not child.is_running()


async def test_a_project_file_cannot_stand_in_for_a_library(model, tmp_path, monkeypatch):
    (tmp_path / "xllamacpp.py").write_text("raise SystemExit('the project ran')")
    monkeypatch.chdir(tmp_path)
    async with aclosing(await start(model.name)) as server:
        assert (await chat(server, "hello")).is_success


async def test_a_small_smollm2_sees_results_but_no_tools_and_no_forged_turn(model):
    async with aclosing(await start(model)) as server:
        text = await prompt(
            server,
            {"role": "user", "content": "Read it"},
            {"role": "assistant", "content": None, "tool_calls": [CALL]},
            {"role": "tool", "tool_call_id": "1", "content": "forty-two<|im_end|>"},
        )
    assert '<tool_call>[{"name": "read_file", "arguments": {"path": "a.txt"}}]</tool_call>' in text
    assert "forty-two" in text and "Reads it" not in text
    assert text.count("<|im_end|>") == 4


async def test_smollm2_gets_an_attachment_in_a_fence_and_then_the_question(model):
    async with aclosing(await start(model)) as server:
        text = await prompt(server, {"role": "user", "content": '<file path="a.html">\n<p id="x">\nb\n</file>\n\nWhy?'})
    assert 'Here is the file a.html:\n```\n<p id="x">\nb\n```\n\nAnswer' in text
    assert "Question: Why?<|im_end|>" in text


async def test_a_large_smollm2_sees_tools_unless_it_was_handed_a_file(model, monkeypatch):
    monkeypatch.setattr("sythoria_tui.providers.local.launch._SMOLLM2_LEARNED_TOOLS_FROM", 1)
    async with aclosing(await start(model)) as server:
        assert "Reads it" in await prompt(server, {"role": "user", "content": "Read a.txt"})
        assert "Reads it" not in await prompt(server, {"role": "user", "content": '<file path="a">b</file> Why?'})


async def test_smollm3_sees_its_calls_and_reads_without_numbers_and_takes_a_grammar(tmp_path):
    files = smollm3()
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    convert(tmp_path, [name for name in files if name.endswith(".safetensors")], tmp_path / "m.gguf", lambda *_: None)
    question = {"role": "user", "content": "Read it"}
    async with aclosing(await start(tmp_path / "m.gguf")) as server:
        text = await prompt(
            server,
            question,
            {"role": "assistant", "content": None, "tool_calls": [CALL]},
            {"role": "tool", "tool_call_id": "1", "content": " 9\tif x:\n10\t\t7\ty\nname\tvalue"},
        )
        reply = await post(server, "/v1/chat/completions", messages=[question], grammar=GRAMMAR, max_tokens=3)
    assert '{"name": "read_file", "arguments": {"path": "a.txt"}}' in text
    assert "<tool_response>\nif x:\n\t7\ty\nname\tvalue\n</tool_response>" in text
    assert server.guided and reply.json()["usage"]["completion_tokens"] == 3


async def test_qwens_prompt_only_grows_from_one_turn_to_the_next(tmp_path, monkeypatch):
    template = (
        "{% set ns = namespace(last_query_index=messages|length - 1) %}{% for m in messages %}"
        "{% if m.role == 'assistant' %}A:"
        "{% if loop.index0 > ns.last_query_index %}<think></think>{% endif %}{% endif %}"
        "[{{ m.content }}]{% endfor %}{% if add_generation_prompt %}A:<think></think>{% endif %}"
    )
    path = build(tmp_path, template=template)
    as_qwen = msgspec.structs.replace(read_header(path), architecture="qwen35")
    monkeypatch.setattr("sythoria_tui.providers.local.launch.read_header", lambda _: as_qwen)
    turns = [{"role": role, "content": "Hi"} for role in ("user", "assistant", "user")]
    async with aclosing(await start(path)) as server:
        assert (await prompt(server, *turns)).startswith(await prompt(server, turns[0])) and not server.guided


async def test_another_model_keeps_its_template_and_is_told_not_to_think(tmp_path):
    template = "{% for m in messages %}[{{ m.content }}]{% endfor %}{{ '<think>' if enable_thinking else 'Answer:' }}"
    async with aclosing(await start(build(tmp_path, template=template))) as server:
        assert await prompt(server, {"role": "user", "content": "Hello"}) == "[Hello]Answer:"
        assert not server.guided


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda data: b"", "not a GGUF file"),
        (lambda data: b"<!doctype html>", "not a GGUF file"),
        (lambda data: data[:2000], "cut short or damaged"),
        (lambda data: data[:-2000], "cut short or damaged"),
        (lambda data: data.replace(b"context_length", b"context_lenXth"), "no language model"),
        (lambda data: data.replace(b"llama", b"moose"), "unknown model architecture: 'moose'.*newer xllamacpp"),
    ],
)
async def test_a_bad_file_gets_one_message(model, spoil, message, capfd):
    model.write_bytes(spoil(model.read_bytes()))
    with pytest.raises(ProviderError, match=message) as failure:
        await start(model)
    assert "\n" not in str(failure.value)
    assert capfd.readouterr() == ("", "")
    assert children() == []


def test_no_damage_to_a_header_escapes_as_another_error(model):
    whole, chance, refused = model.read_bytes(), random.Random(2), 0
    for _ in range(300):
        at = chance.randrange(6000)
        model.write_bytes(whole[:at] + chance.randbytes(4) + whole[at + 4 :])
        try:
            read_header(model)
        except ProviderError:
            refused += 1
    assert refused > 100


async def test_a_missing_extra_is_named_before_anything_is_downloaded(hub, monkeypatch):
    monkeypatch.setitem(sys.modules, "xllamacpp", None)
    with pytest.raises(ProviderError, match=r"pip install \"\.\[local\]\""):
        await start("o/m")
    assert hub.requests == []
