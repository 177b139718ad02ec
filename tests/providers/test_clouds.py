"""Azure, Bedrock and Vertex, and the variables that people already have."""

import os

import pytest

from sythoria_tui.domain.errors import ProviderError, UsageError
from sythoria_tui.domain.model import Message, Offer
from sythoria_tui.domain.settings import ProviderSettings, Settings
from sythoria_tui.providers import keys
from sythoria_tui.providers.discovery import offers
from sythoria_tui.providers.endpoint import resolve
from sythoria_tui.providers.presets import PRESETS
from tests.support.loopback import Answer
from tests.support.services import ChatService, MessagesService, ResponsesService, Turn, hear

KEY = "made-up-0123456789"
PLACE = "/v1/projects/p/locations/us-east5"


@pytest.fixture
def export(monkeypatch):
    def export(line="", **variables):
        for name, value in (dict(pair.split("=", 1) for pair in line.split()) | variables).items():
            monkeypatch.setenv(name, value)

    return export


@pytest.mark.parametrize(
    ("provider", "variables", "address"),
    [
        ("azure", "AZURE_OPENAI_ENDPOINT=https://acme.openai.azure.com/", "https://acme.openai.azure.com"),
        ("azure", "AZURE_OPENAI_ENDPOINT=acme.openai.azure.com", "https://acme.openai.azure.com"),
        (
            "azure",
            "AZURE_OPENAI_ENDPOINT=https://acme.openai.azure.com/openai/responses?api-version=2025-04-01-preview",
            "https://acme.openai.azure.com",
        ),
        ("bedrock", "AWS_REGION=eu-west-1 AWS_DEFAULT_REGION=x", "https://bedrock-mantle.eu-west-1.api.aws"),
        ("bedrock", "AWS_DEFAULT_REGION=us-east-2", "https://bedrock-mantle.us-east-2.api.aws"),
        ("vertex", "GOOGLE_CLOUD_PROJECT=p", "https://aiplatform.googleapis.com/v1/projects/p/locations/global"),
        (
            "vertex",
            "ANTHROPIC_VERTEX_PROJECT_ID=p CLOUD_ML_REGION=us-east5",
            f"https://us-east5-aiplatform.googleapis.com{PLACE}",
        ),
        (
            "vertex",
            "GOOGLE_CLOUD_PROJECT=p GOOGLE_CLOUD_LOCATION=eu",
            "https://aiplatform.eu.rep.googleapis.com/v1/projects/p/locations/eu",
        ),
        ("xai", "", "https://api.x.ai/v1"),
        ("openai", "OPENAI_BASE_URL=", "https://api.openai.com/v1"),
    ],
)
def test_a_clouds_address_comes_from_its_variables(export, provider, variables, address):
    export(variables)
    endpoint = resolve(Settings(), provider)
    assert (endpoint.url.geturl(), endpoint.label) == (address, PRESETS[provider].label)


@pytest.mark.parametrize(
    ("host", "address"),
    [
        ("", "http://localhost:11434"),
        ("box", "http://box:11434"),
        (' "box:8080" ', "http://box:8080"),
        ("0.0.0.0", "http://127.0.0.1:11434"),
        (":8080", "http://127.0.0.1:8080"),
        ("http://0.0.0.0:11434/", "http://127.0.0.1:11434"),
        ("http://box", "http://box"),
        ("https://box/ollama/", "https://box/ollama"),
        ("box/ollama", "http://box:11434/ollama"),
        ("[::]:8080", "http://[::1]:8080"),
        ("ollama.com", "https://ollama.com"),
        ("fd00::7", "http://[fd00::7]:11434"),
    ],
)
def test_ollama_host_is_read_in_its_usual_spellings(export, host, address):
    export(OLLAMA_HOST=host)
    assert resolve(Settings(), "ollama").address == address


@pytest.mark.parametrize(
    ("provider", "variables", "words"),
    [
        ("azure", "", "Set AZURE_OPENAI_ENDPOINT"),
        ("bedrock", "", "Set AWS_REGION"),
        ("bedrock", "AWS_REGION=example.com/", "AWS_REGION is not the name of a region"),
        ("vertex", "", "Set GOOGLE_CLOUD_PROJECT"),
        ("vertex", "GOOGLE_CLOUD_PROJECT=p CLOUD_ML_REGION=a.b", "CLOUD_ML_REGION is not the name of a region"),
        ("ollama", "OLLAMA_HOST=box:port", "OLLAMA_HOST is not a web address"),
        ("openai", "OPENAI_BASE_URL=nonsense", "OPENAI_BASE_URL is not a web address"),
    ],
)
def test_a_missing_or_bad_variable_is_named(export, provider, variables, words):
    export(variables)
    with pytest.raises(UsageError, match=words):
        resolve(Settings(), provider)


@pytest.mark.parametrize(
    ("provider", "given", "model", "kind", "path"),
    [
        ("azure", "", "prod", ResponsesService, "/openai/v1/responses"),
        ("azure", "/openai/v1/", "prod", ResponsesService, "/openai/v1/responses"),
        ("bedrock", "", "openai.gpt-5.4", ResponsesService, "/openai/v1/responses"),
        ("bedrock", "/openai/v1", "anthropic.claude-opus-5", MessagesService, "/anthropic/v1/messages"),
        ("bedrock", "/anthropic", "openai.gpt-oss-120b", ChatService, "/v1/chat/completions"),
        ("vertex", PLACE, "google/gemini-3.8-flash", ChatService, f"{PLACE}/endpoints/openapi/chat/completions"),
    ],
)
async def test_each_model_of_a_cloud_gets_its_own_protocol(
    server, open_provider, export, provider, given, model, kind, path
):
    export(CLOUD_KEY=KEY)
    service = kind(server)
    service.turns, server.routes = [Turn(thought="Hm.", paths=["a.py"])], {path: service.answer}
    opened = await open_provider(provider, base_url=server.url + given, key_env="CLOUD_KEY")
    ask = Message("user", "Read it.")
    heard = await hear(opened, ask, model=model)
    await hear(opened, ask, heard.message, *heard.results, model=model)
    sent = [(post.target, post.headers["authorization"], post.body["model"]) for post in server.posts]
    assert sent == [(path, f"Bearer {KEY}", model)] * 2
    assert ("anthropic-version" in server.posts[0].headers) == (kind is MessagesService)


async def test_vertex_takes_its_token_from_gcloud_and_claudes_name_in_the_route(
    server, open_provider, export, tmp_path
):
    (tmp_path / "gcloud").write_text(f'#!/bin/sh\n[ "$*" = "auth print-access-token" ] && echo {KEY}\n')
    (tmp_path / "gcloud").chmod(0o700)
    export(PATH=f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    claude = MessagesService(server)
    claude.rules = [lambda body: ("model" in body or body["anthropic_version"] != "vertex-2023-10-16") and "Bad body"]
    server.routes[f"{PLACE}/publishers/anthropic/models/claude-haiku-4-5@20251001:streamRawPredict"] = claude.answer
    server.routes[f"{PLACE}/endpoints/openapi/chat/completions"] = ChatService(server).answer
    vertex = await open_provider("vertex", base_url=f"{server.url}{PLACE}/endpoints/openapi")
    costs = [
        (await hear(vertex, model=name)).end.usage.cost for name in ("claude-haiku-4-5@20251001", "gemini-3.5-flash")
    ]
    assert [post.headers["authorization"] for post in server.posts] == [f"Bearer {KEY}"] * 2
    assert server.posts[1].body["model"] == "google/gemini-3.5-flash" and all(costs)


def test_claude_on_vertex_has_variables_of_its_own(export):
    export("GOOGLE_CLOUD_PROJECT=g GOOGLE_CLOUD_LOCATION=eu ANTHROPIC_VERTEX_PROJECT_ID=p CLOUD_ML_REGION=us-east5")
    endpoint = resolve(Settings(), "vertex")
    assert endpoint.address.endswith("/projects/g/locations/eu")
    assert [url.geturl() for url in endpoint.lane_urls.values()] == [
        f"https://us-east5-aiplatform.googleapis.com{PLACE}"
    ]


async def test_a_model_that_a_cloud_serves_elsewhere_is_asked_there(server, other_server, open_provider, monkeypatch):
    monkeypatch.setattr("sythoria_tui.providers.endpoint.usual_address", lambda _: (f"{server.url}/gemini", ""))
    monkeypatch.setattr("sythoria_tui.providers.endpoint.lane_address", lambda *_: other_server.url + PLACE)
    route = f"{PLACE}/publishers/anthropic/models/claude-opus-5:streamRawPredict"
    other_server.routes[route] = MessagesService(other_server).answer
    server.routes["/gemini/endpoints/openapi/chat/completions"] = ChatService(server).answer
    vertex = await open_provider("vertex", base_url=None, key_command=f"echo {KEY}")
    for model in ("claude-opus-5", "gemini-3.8-flash"):
        await hear(vertex, model=model)
    assert (len(other_server.posts), len(server.posts)) == (1, 1)


async def test_a_gateway_for_azure_gets_the_key_in_azures_own_header_too(server, open_provider, export):
    export(AZURE_OPENAI_ENDPOINT=server.url, AZURE_OPENAI_API_KEY=KEY)
    server.routes["/openai/v1/responses"] = ResponsesService(server).answer
    await hear(await open_provider("azure", base_url=None))
    assert [(post.query, post.headers["api-key"]) for post in server.posts] == [({}, KEY)]


async def test_openai_base_url_that_names_another_known_service_gets_that_services_dialect(export):
    export(OPENAI_BASE_URL="https://api.deepseek.com/v1", OPENAI_API_KEY=KEY)
    endpoint = resolve(Settings(), "openai")
    assert (endpoint.preset, endpoint.key_env) == (PRESETS["deepseek"], "OPENAI_API_KEY")
    assert [offer.label for offer in await offers(Settings(), ())] == [
        "OpenAI at api.deepseek.com, with the key in OPENAI_API_KEY"
    ]


async def test_a_provider_that_was_named_azure_before_there_was_a_preset_still_works(server, open_provider):
    server.routes["/openai/deployments/prod/chat/completions"] = ChatService(server).answer
    own = ProviderSettings(base_url=f"{server.url}/openai/deployments/prod?api-version=1")
    assert (await hear(await open_provider("azure", base_url=None, providers={"azure": own}))).text == "Done."


async def test_a_server_at_openai_base_url_that_lacks_responses_gets_chat(server, open_provider, export):
    export(OPENAI_BASE_URL=f"{server.url}/v1", OPENAI_API_KEY=KEY)
    ChatService(server)
    provider = await open_provider("openai", base_url=None)
    assert [(await hear(provider)).text for _ in range(2)] == ["Done."] * 2
    assert [post.path for post in server.posts] == ["/v1/responses", "/responses", *[ChatService.path] * 2]
    assert server.posts[-1].headers["authorization"] == f"Bearer {KEY}"
    assert await offers(Settings(), ()) == [
        Offer("openai", f"OpenAI at {server.url[7:]}, with the key in OPENAI_API_KEY")
    ]
    assert resolve(Settings(provider="openai", base_url="http://localhost:1"), "openai").address == "http://localhost:1"


async def test_a_model_that_takes_tools_only_in_responses_is_asked_there(server, open_provider):
    complaint = "Function tools with reasoning_effort are not supported in /v1/chat/completions. Use /v1/responses."
    ChatService(server).rules = [lambda body: complaint]
    ResponsesService(server)
    assert (await hear(await open_provider(), effort="high")).text == "Done."
    assert server.posts[-1].body["reasoning"]["effort"] == "high"


async def test_a_missing_deployment_is_named(server, open_provider):
    error = {"code": "DeploymentNotFound", "message": "The API deployment for this resource does not exist."}
    server.routes["/openai/v1/responses"] = Answer({"error": error}, 404)
    with pytest.raises(ProviderError, match='has no model "m"'):
        await hear(await open_provider("azure"))
    assert len(server.posts) == 1


async def test_a_gateway_for_claude_gets_its_token_and_headers(server, open_provider, export):
    lines = "X-Team: red\r\n\r\nX-Gateway-Key: gateway-secret"
    export(ANTHROPIC_BASE_URL=f"{server.url}/claude/", ANTHROPIC_AUTH_TOKEN=KEY, ANTHROPIC_CUSTOM_HEADERS=lines)
    server.routes["/claude/v1/messages"] = MessagesService(server).answer
    await hear(await open_provider("anthropic", base_url=None))
    (post,) = server.posts
    assert [post.headers.get(name) for name in ("authorization", "x-api-key", "x-team")] == [
        f"Bearer {KEY}",
        None,
        "red",
    ]
    assert keys.known_secrets(Settings()) == {KEY, "gateway-secret"}


@pytest.mark.parametrize(
    ("provider", "first", "second"),
    [
        ("anthropic", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
        ("gemini", "GOOGLE_API_KEY", "GEMINI_API_KEY"),
        ("azure", "AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN"),
    ],
)
def test_of_two_variables_for_a_key_the_vendors_choice_wins(export, provider, first, second):
    settings = Settings(provider=provider, base_url="http://localhost:1")
    for value, wanted in (("", "second"), ("first", "first")):
        export(**{first: value, second: "second"})
        assert keys.key_at_hand(resolve(settings, provider)) == wanted


@pytest.mark.parametrize(("provider", "name"), [("xai", "XAI_API_KEY"), ("bedrock", "AWS_BEARER_TOKEN_BEDROCK")])
async def test_a_key_in_the_vendors_variable_goes_as_a_bearer_token(server, open_provider, export, provider, name):
    export(**{name: KEY})
    ChatService(server)
    await hear(await open_provider(provider))
    assert [post.headers["authorization"] for post in server.posts] == [f"Bearer {KEY}"]


async def test_headers_take_variables_and_keep_them_secret(server, open_provider, export):
    headers = {"Authorization": "Basic ${GATE}", "X-User": "${TEAM}/${ROLE:-guest}"}
    providers = {"custom": ProviderSettings(headers=headers)}
    with pytest.raises(UsageError, match=r"uses \$\{GATE\}, which is not set"):
        await open_provider(providers=providers)
    export(GATE=f"{KEY}\n", TEAM="red")
    ChatService(server)
    await hear(await open_provider(providers=providers))
    assert [server.posts[0].headers[name] for name in ("authorization", "x-user")] == [f"Basic {KEY}", "red/guest"]
    assert keys.known_secrets(Settings(providers=providers)) == {KEY}


async def test_a_header_that_cannot_be_sent_is_named(open_provider):
    with pytest.raises(UsageError, match='"X Team" cannot be the name'):
        await open_provider(providers={"custom": ProviderSettings(headers={"X Team": "red"})})


async def test_ollama_is_looked_for_at_ollama_host(server, export):
    export(OLLAMA_HOST=server.url.removeprefix("http://"))
    server.routes["/api/tags"] = Answer({"models": []})
    found = await offers(Settings(), [("ollama", PRESETS["ollama"].base_url)])
    assert found == [Offer("ollama", f"Ollama at {server.url[7:]}, with 0 models")]
