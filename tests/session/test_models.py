import pytest

from sythoria_tui import ModeModelState, Settings, SythoriaError
from sythoria_tui.config.load import config_file, load_settings
from sythoria_tui.providers.endpoint import resolve
from tests.support.model_server import ModelServer
from tests.support.sessions import chatting


def configure(text):
    config_file().parent.mkdir(parents=True, exist_ok=True)
    config_file().write_text(text)
    return load_settings({}).settings


async def test_with_nothing_set_up_the_draft_is_kept_and_the_ways_are_named(project):
    async with chatting(project, Settings()) as chat:
        assert not await chat.session.submit("Hello")
        assert "--local" in chat.of("error")[0].text


async def test_a_server_with_several_models_needs_a_name(project, server):
    async with chatting(project, server.settings(model=None)) as chat:
        assert "It has scripted, summarizer." in await chat.refused("Hello")
        await chat.send(":model scripted")
        assert await chat.send(":retry") == "Done."


async def test_each_roles_choice_is_saved_with_the_servers_address(project, server):
    configure("# my comment\nbell = false\n")
    async with chatting(project, server.settings()) as chat:
        for command in (":model large", ":model plan thinker", ":model summary small"):
            await chat.send(command)
    async with chatting(project, load_settings({}).settings) as chat:
        assert await chat.send(":model") == "".join(
            f"{role} model: {name} (custom)\n"
            for role, name in (("Plan", "thinker"), ("Agent", "large"), ("Summary", "small"))
        )
        await chat.send("Hello")
        assert (chat.status.window, chat.status.window_source) == (32_768, "assumed")
        assert "32,768 tokens (assumed)" in await chat.send(":model")
    assert server.requests[-1].model == "large"
    assert config_file().read_text().startswith("# my comment\nbell = false\n")


async def test_a_new_provider_gets_neither_the_address_nor_the_key_of_the_last(project, server):
    settings = configure(f'base_url = "{server.url}"\nkey_env = "MY_KEY"\nmodel = "a"\nplan_model = "b"\n')
    async with chatting(project, settings) as chat:
        await chat.send(":model anthropic claude")
    saved = load_settings({}).settings
    assert (resolve(saved, "anthropic").origin, resolve(saved, "anthropic").key_env) == (
        "https://api.anthropic.com",
        "ANTHROPIC_API_KEY",
    )
    assert (resolve(saved, saved.plan_provider).address, resolve(saved, "custom").key_env) == (server.url, "MY_KEY")


async def test_a_saved_key_variable_does_not_follow_to_another_server(project, server, monkeypatch):
    monkeypatch.setenv("MY_KEY", "secret-of-the-first")
    configure(f'model = "a"\n[providers.custom]\nbase_url = "{server.url}"\nkey_env = "MY_KEY"\n')
    with ModelServer() as other:
        async with chatting(project, load_settings({"base_url": other.url}).settings) as chat:
            await chat.send("Hello")
            await chat.send(":model b")
        async with chatting(project, load_settings({}).settings) as chat:
            await chat.send("Hello")
    assert [seen.headers["authorization"] for seen in other.requests] == [None, None]


def test_there_are_two_selections_and_no_ask():
    state = ModeModelState("thinker", "doer")
    assert (state.for_mode("plan"), state.for_mode("agent")) == ("thinker", "doer")
    assert state.with_model("agent", "other") == ModeModelState("thinker", "other")
    with pytest.raises(SythoriaError, match="plan and agent"):
        state.for_mode("ask")
