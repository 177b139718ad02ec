"""A key that a program prints."""

import asyncio
import os

import pytest

from sythoria_tui.config.load import config_file, load_settings
from sythoria_tui.domain.errors import ProviderError, SythoriaError
from sythoria_tui.domain.settings import ProviderSettings, Settings
from sythoria_tui.protocol.requests import AddProvider
from sythoria_tui.providers import keys
from tests.support.loopback import Answer
from tests.support.services import ChatService, hear
from tests.support.sessions import chatting, until


@pytest.fixture
def counting(tmp_path):
    """Prints token-number-1, then token-number-2, and so on."""
    return f"cd '{tmp_path}'; echo >> runs; echo 'Renewed.' >&2; echo token-number-$(($(wc -l < runs)))"


def accept(server, *tokens):
    service = ChatService(server)

    def answer(seen):
        token = seen.headers["authorization"].removeprefix("Bearer ")
        return service.answer(seen) if token in tokens else Answer({"error": f"{token} has expired"}, 401)

    server.routes[service.path] = answer


async def test_it_runs_once_and_again_after_a_401(server, open_provider, counting):
    accept(server, "token-number-1")
    provider = await open_provider(key_command=counting)
    await hear(provider)
    await hear(provider)
    accept(server, "token-number-2")
    assert [heard.text for heard in await asyncio.gather(*(hear(provider) for _ in range(4)))] == ["Done."] * 4
    assert keys.known_secrets(Settings()) == {"token-number-1", "token-number-2"}


async def test_a_fresh_key_that_is_refused_too_ends_the_tries(server, open_provider, counting):
    accept(server)
    with pytest.raises(ProviderError, match=r"refused the key.*key_command") as caught:
        await hear(await open_provider(key_command=counting))
    assert len(server.posts) == 2 and "token-number" not in str(caught.value)


@pytest.mark.parametrize("printed", [r"made-up-key\r\n\r\n", '"made-up-key"', "Bearer made-up-key"])
async def test_it_outranks_the_presets_variable(server, open_provider, monkeypatch, printed):
    monkeypatch.setenv("GROQ_API_KEY", "another-key")
    accept(server, "made-up-key")
    providers = {"groq": ProviderSettings(key_command=f"printf '{printed}'")}
    assert (await hear(await open_provider("groq", providers=providers))).text == "Done."


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("echo made-up-key; echo Sign in, made-up-key >&2; exit 3", "exit code 3: Sign in"),
        ("no-such-program made-up-key", "exit code 127: .*not found"),
        ("read password", "exit code 1"),
        ("true", "printed nothing"),
        ("echo Warning; echo made-up-key", "printed more than a key"),
        ("yes made-up-key", "printed over 64 KiB"),
    ],
)
async def test_a_failure_names_its_cause_and_never_the_key(server, open_provider, command, cause):
    with pytest.raises(SythoriaError, match=f"key_command of provider custom .*{cause}") as caught:
        await open_provider(key_command=command)
    assert "made-up-key" not in str(caught.value) and server.seen == []


async def test_one_that_hangs_is_given_up(open_provider):
    with pytest.raises(ProviderError, match=r"did not finish in 0\.1 s"):
        await open_provider(key_command="sleep 60", stall_timeout=0.1)


async def test_cancelling_ends_all_that_it_started(open_provider, tmp_path):
    file = tmp_path / "pid"
    opening = asyncio.create_task(open_provider(key_command=f"sleep 60 & echo $! > '{file}'; wait"))
    pid = int(await until(lambda: file.exists() and file.read_text().strip()))
    opening.cancel()
    await asyncio.wait([opening])

    def is_gone():
        try:
            os.kill(pid, 0)
        except ProcessLookupError:
            return True

    await until(is_gone)


@pytest.mark.parametrize(
    ("flags", "keeps_key", "keeps_body"),
    [
        ({"provider": "vllm"}, True, True),
        ({"provider": "groq"}, False, False),
        ({"base_url": "http://localhost:2"}, False, False),
        ({"provider": "vllm", "base_url": "http://localhost:2"}, False, True),
    ],
)
def test_a_saved_command_and_extra_body_do_not_follow_a_flag_to_another_service(flags, keeps_key, keeps_body):
    config_file().parent.mkdir(parents=True)
    config_file().write_text('provider="vllm"\nbase_url="http://localhost:1"\nkey_command="a"\nextra_body={top_k=1}')
    settings = load_settings(flags).settings
    assert (bool(settings.key_command), bool(settings.extra_body)) == (keeps_key, keeps_body)


async def test_it_does_not_follow_an_address_that_is_entered_in_the_app(server, other_server, project):
    ChatService(other_server)
    async with chatting(project, Settings(base_url=server.url, key_command="echo made-up-key", model="m")) as chat:
        await chat.ask(AddProvider("custom", other_server.url, ""))
        await chat.send("Hi.")
    assert [post.headers.get("authorization") for post in other_server.posts] == [None]
