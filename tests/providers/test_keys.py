"""Which key goes where."""

import ssl
import subprocess
import sys

import pytest

from sythoria_tui.domain.errors import ProviderError, UsageError
from sythoria_tui.domain.settings import ProviderSettings, Settings
from sythoria_tui.providers import keys
from sythoria_tui.providers.connect import connect, connect_to
from sythoria_tui.providers.endpoint import resolve
from sythoria_tui.providers.presets import provider_names
from tests.support.loopback import Answer, Loopback
from tests.support.services import ChatService, MessagesService, ResponsesService, hear

KEY = "sk-test-0123456789"


def locked(server):
    """A chat service that wants KEY."""
    service = ChatService(server)
    refusal = Answer({"error": "Unauthorized"}, 401)
    server.routes[service.path] = lambda seen: service.answer(seen) if KEY in str(seen.headers) else refusal


@pytest.mark.parametrize(
    ("kind", "variable", "header", "value"),
    [
        (ResponsesService, "OPENAI_API_KEY", "authorization", f"Bearer {KEY}"),
        (MessagesService, "ANTHROPIC_API_KEY", "x-api-key", KEY),
        (MessagesService, "ANTHROPIC_API_KEY", "authorization", f"Bearer {KEY}"),
    ],
)
async def test_a_key_follows_its_redirected_provider(server, open_provider, monkeypatch, kind, variable, header, value):
    monkeypatch.setenv(variable, f" {KEY}\r\n")
    kind(server)
    await hear(await open_provider(kind.provider))
    assert server.posts[0].headers[header] == value


async def test_no_key_goes_to_a_server_that_it_was_not_paired_with(server, open_provider, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    ChatService(server)
    ResponsesService(server)
    await hear(await open_provider(provider=None))
    await hear(await open_provider("mine", providers={"mine": ProviderSettings(like="openai")}))
    assert KEY not in str(server.seen)


def test_the_base_url_and_its_key_belong_to_one_provider():
    settings = Settings(provider="groq", base_url="http://127.0.0.1:1", key_env="MINE")
    other = resolve(settings, "openai")
    assert (other.address, other.key_env) == ("https://api.openai.com/v1", "OPENAI_API_KEY")


def test_a_bare_url_of_a_known_service_is_that_service():
    endpoint = resolve(Settings(base_url="https://OpenRouter.ai/api/v1/"), "custom")
    assert (endpoint.label, endpoint.key_env) == ("OpenRouter", "OPENROUTER_API_KEY")
    assert resolve(Settings(base_url="https://openrouter.ai.example/v1"), "custom").key_env is None


async def test_a_provider_of_ones_own_has_its_key_headers_and_query(server, open_provider, monkeypatch):
    monkeypatch.setenv("TEAM_KEY", KEY)
    server.routes["/team/v1/chat/completions"] = ChatService(server).answer
    own = ProviderSettings(base_url=f"{server.url}/team?api-version=1", key_env="TEAM_KEY", headers={"X-Team": "red"})
    provider = await open_provider("team", base_url=None, providers={"team": own})
    await hear(provider)
    await hear(provider)
    post = server.posts[-1]
    assert (post.headers["authorization"], post.headers["x-team"]) == (f"Bearer {KEY}", "red")
    assert (post.query, len(server.posts)) == ({"api-version": "1"}, 3)  # the form of the URL is found once
    assert provider_names(Settings(providers={"team": own}))[-2:] == ["custom", "team"]


async def test_a_redirect_is_followed_only_on_the_same_server(server, other_server, open_provider):
    server.routes["/moved"] = MessagesService(server).answer
    targets = ["/moved", f"{other_server.url}/v1/messages"]
    server.routes["/v1/messages"] = [Answer(status=307, headers={"location": target}) for target in targets]
    provider = await open_provider("anthropic")
    assert (await hear(provider)).text == "Done."
    with pytest.raises(ProviderError, match=f"redirects to {other_server.url}"):
        await hear(provider)
    assert other_server.seen == []


async def test_a_key_that_the_server_echoes_is_not_shown(server):
    server.routes[ChatService.path] = Answer({"error": {"message": "x" * 390 + KEY}}, 401)
    provider = await connect_to("llamacpp", server.url, KEY, Settings())
    with pytest.raises(ProviderError, match="refused the key") as caught:
        await hear(provider)
    await provider.aclose()
    assert KEY[:7] not in str(caught.value)


async def test_a_saved_key_comes_back_for_its_own_server_only(server, other_server, open_provider, system_keyring):
    locked(server)
    locked(other_server)
    assert await keys.save_key(Settings(base_url=server.url), "custom", KEY)
    keys._held.clear()  # as after a restart
    assert (await hear(await open_provider())).text == "Done."
    assert KEY in keys.known_secrets(Settings())
    with pytest.raises(ProviderError, match="wants a key"):
        await hear(await open_provider(base_url=other_server.url))


async def test_without_a_keyring_a_key_holds_for_the_process(server, open_provider):
    locked(server)
    assert not await keys.save_key(Settings(base_url=server.url), "custom", f"{KEY}\n")
    assert (await hear(await open_provider())).text == "Done."


def test_secrets_are_keys_and_nothing_else(server, monkeypatch):
    monkeypatch.setenv("GROQ_API_KEY", "groq-key")
    monkeypatch.setenv("TEAM_KEY", "team-key")
    headers = {"Authorization": "Bearer header-key", "X-Title": "my project"}
    own = ProviderSettings(base_url="http://me:url-key@localhost/v1", key_env="TEAM_KEY", headers=headers)
    assert keys.known_secrets(Settings(providers={"a": own})) == {"groq-key", "team-key", "header-key", "url-key"}


@pytest.mark.parametrize(
    ("name", "settings", "words"),
    [
        ("Antropic", {}, "Did you mean anthropic"),
        ("groq", {}, "Set GROQ_API_KEY"),
        ("mistral", {}, "MISTRAL_API_KEY is empty, or holds a space"),
        ("custom", {}, "--base-url"),
        ("custom", {"base_url": "ftp://localhost"}, "not a web address"),
        ("custom", {"base_url": "http://localhost:port"}, "not a web address"),
        ("mine", {"providers": {"mine": ProviderSettings(like="nothing")}}, 'no provider "nothing"'),
        ("vllm", {"providers": {"vllm": ProviderSettings(headers={"a": "b\nc"})}}, "one line of ASCII"),
    ],
)
async def test_a_bad_setting_is_refused_before_any_request(server, monkeypatch, name, settings, words):
    monkeypatch.setenv("MISTRAL_API_KEY", "two wörds")
    with pytest.raises(UsageError, match=words):
        await connect(Settings(**settings), name)


async def test_a_proxy_is_used_except_for_local_presets(server, other_server, open_provider, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", other_server.url)
    ChatService(server)
    ChatService(other_server)
    await hear(await open_provider("custom"))
    await hear(await open_provider("llamacpp"))
    assert [post.target for post in other_server.posts] == [server.url + ChatService.path]
    assert len(server.posts) == 1


@pytest.mark.needs("openssl")
async def test_a_private_certificate_is_trusted_only_when_installed_or_named(open_provider, monkeypatch, tmp_path):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    command = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*command.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    secure = await Loopback().start(tls)
    for name in ("SSL_CERT_FILE", "SSL_CERT_DIR"):
        monkeypatch.delenv(name, raising=False)
    ChatService(secure)
    with pytest.raises(ProviderError, match="SSL_CERT_FILE"):
        await hear(await open_provider(base_url=secure.url))
    if sys.platform == "linux":  # where the system's certificates are a file that truststore looks for
        with monkeypatch.context() as system:
            system.setattr(
                ssl.SSLContext, "set_default_verify_paths", lambda self: self.load_verify_locations(certificate)
            )
            system.setattr("truststore._openssl._CA_FILE_CANDIDATES", [str(certificate)])
            assert (await hear(await open_provider(base_url=secure.url))).text == "Done."
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    assert (await hear(await open_provider(base_url=secure.url))).text == "Done."
    await secure.stop()


def test_nothing_heavy_is_imported_until_a_provider_is_opened():
    modules = ", ".join(f"sythoria_tui.providers.{name}" for name in ("connect", "discovery", "doctor", "keys"))
    code = f"import sys, {modules}; print({{'httpx', 'keyring', 'genai_prices', 'truststore'}} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
