"""Every effort on each kind of model, against a stand-in that refuses what that model refuses."""

import pytest

from sythoria_tui.domain.model import EFFORTS
from tests.support.services import as_for_a_run, hear, service_of
from tests.support.vendors import (
    ALL,
    Claude,
    DeepSeek,
    Gemini,
    Gpt,
    Grok,
    Groq,
    Model,
    OlderClaude,
    OnOllama,
    Routed,
    Templated,
)

USUAL, CLAUDE = "low medium high", "low medium high xhigh max"
# What none, minimal, low, medium, high, xhigh and max end up as. A dash is the model's default.
MODELS = [
    ("openai", "gpt-5", Gpt(f"minimal {USUAL}"), f"minimal minimal {USUAL} high high"),
    ("openai", "gpt-5.4", Gpt(f"none {USUAL} xhigh", "none"), f"none low {USUAL} xhigh xhigh"),
    ("openai", "gpt-5.1-codex-max", Gpt(f"{USUAL} xhigh"), f"low low {USUAL} xhigh xhigh"),
    ("openai", "gpt-4.1", Gpt("", "none"), "- - - - - - -"),
    ("anthropic", "claude-opus-5-5", Claude(CLAUDE), f"low low {CLAUDE}"),
    ("anthropic", "claude-sonnet-5-5", Claude(f"none {CLAUDE}", off="between_tools"), f"none low {CLAUDE}"),
    ("anthropic", "claude-sonnet-5-6", Claude(f"none {CLAUDE}", off="between_tools"), f"none low {CLAUDE}"),
    ("anthropic", "claude-opus-4-7", Claude(f"none {CLAUDE}"), f"none low {CLAUDE}"),
    ("anthropic", "claude-sonnet-4-6", Claude(f"none {USUAL} max", True), f"none low {USUAL} high max"),
    ("anthropic", "claude-haiku-4-5", OlderClaude("budget"), "-" + " budget" * 6),
    ("gemini", "gemini-3.8-flash", Gemini(USUAL), f"low low {USUAL} high high"),
    ("gemini", "gemini-4-pro", Gemini(f"{USUAL} xhigh", as_documented=True), f"low low {USUAL} xhigh xhigh"),
    ("gemini", "gemini-2.5-flash", Gemini(f"none minimal {USUAL}"), f"none low {USUAL} high high"),
    ("openrouter", "a/b", Routed(ALL.removeprefix("none")), ALL.replace("none", "minimal")),
    ("deepseek", "deepseek-v4", DeepSeek("none low high max"), "none low low high high high max"),
    ("mistral", "mistral-medium-latest", Model("none high"), "none" + " high" * 6),
    ("groq", "openai/gpt-oss-120b", Groq(USUAL), f"low low {USUAL} high high"),
    ("groq", "qwen/qwen3-32b", Groq("none default"), "none - - - - - -"),
    ("xai", "grok-4.6", Grok(f"{USUAL} xhigh"), f"low low {USUAL} xhigh xhigh"),
    ("xai", "grok-4.20", Grok(""), "- - - - - - -"),
    ("vllm", "qwen3", Templated(f"none {USUAL}"), f"none low {USUAL} high high"),
    ("llamacpp", "qwen3", Templated(ALL), ALL),
    ("ollama", "gpt-oss", OnOllama(f"none on {USUAL} max"), f"none low {USUAL} high max"),
    ("ollama", "qwen3", OnOllama("none on"), "none" + " on" * 6),
    ("ollama", "llama3", OnOllama("none"), "none - - - - - -"),
]


@pytest.mark.parametrize(("provider", "name", "model", "outcomes"), MODELS, ids=[row[1] for row in MODELS])
async def test_every_effort_is_answered_at_the_nearest_level(server, open_provider, provider, name, model, outcomes):
    service_of(provider, server).rules = [model.complaint]
    opened, reached = await open_provider(provider), []
    for effort in EFFORTS:
        for_agent, told = as_for_a_run(opened, effort=effort)
        assert (await hear(for_agent, model=name, max_output=8000)).text == "Done."
        reached.append(model.effort(body := server.posts[-1].body) or "-")
        assert reached[-1] == "none" or model.shows_reasoning(body)
        if effort == reached[-1]:
            assert not told
        elif not isinstance(model, OlderClaude | OnOllama) and name != "gemini-2.5-flash":  # these have no such levels
            assert len(told) == 1 and f"effort {effort}" in told[0]
    assert " ".join(reached) == outcomes


@pytest.mark.parametrize(
    ("provider", "name", "model", "without_reasoning"),
    [
        ("openai", "gpt-5.4", Gpt(f"none {USUAL}"), 0.2),
        ("anthropic", "claude-sonnet-4-6", Claude(f"none {USUAL}", True), 0.2),
        ("anthropic", "claude-haiku-4-5", OlderClaude("budget"), 0.2),
        ("anthropic", "claude-opus-4-7", Claude(f"none {USUAL}"), None),
    ],
)
async def test_a_temperature_is_dropped_only_where_it_is_refused(
    server, open_provider, provider, name, model, without_reasoning
):
    service_of(provider, server).rules = [model.complaint]
    opened = await open_provider(provider)
    for effort, temperature in (("high", None), ("none", without_reasoning)):
        for_agent, told = as_for_a_run(opened, effort=effort, temperature=0.2)
        await hear(for_agent, model=name, max_output=8000)
        assert server.posts[-1].body.get("temperature") == temperature
        assert len(told) == (temperature is None)


async def test_geminis_own_budget_in_extra_body_outranks_the_effort(server, open_provider):
    service_of("gemini", server).rules = [(model := Gemini(USUAL, as_documented=True)).complaint]
    own = {"extra_body": {"google": {"thinking_config": {"thinking_budget": 8192}}}}
    for_agent, told = as_for_a_run(await open_provider("gemini", extra_body=own), effort="high")
    await hear(for_agent, model="gemini-3.8-flash")
    assert model.config(server.posts[-1].body) == {"include_thoughts": True, "thinking_budget": 8192}
    assert "refuses effort high" in told[0]
