import gzip

import pytest

from sythoria_tui import Consent
from sythoria_tui.domain.errors import ToolError
from sythoria_tui.domain.tools import ToolContext
from sythoria_tui.features.web.plugin import WEB_FETCH, FetchArguments
from sythoria_tui.tools.web import download, reading
from sythoria_tui.tools.web.addresses import check_addresses, parse_url
from tests.support.loopback import Answer, Loopback
from tests.support.model_server import by_prompt, calls, script
from tests.support.sessions import chatting, starts


@pytest.fixture
async def site():
    running = await Loopback().start()
    yield running
    await running.stop()


@pytest.fixture
async def other():
    running = await Loopback().start()
    yield running
    await running.stop()


@pytest.fixture
def fetch(site, project):
    async def get(answer):
        site.routes["/doc"] = answer
        return (await WEB_FETCH.run(FetchArguments(f"{site.url}/doc"), ToolContext(root=project))).text

    return get


def page(body, kind="text/plain", **headers):
    return Answer(body, headers={"content-type": kind, **headers})


async def test_a_page_comes_as_markdown_in_its_own_encoding(fetch, site):
    html = '<script>track()</script><base href="v2/"><h1>“Größe”</h1><a href="b">next</a>'
    html += "<pre>if a &lt; b:\n    go(a_b)</pre>"
    text = await fetch(page(html.encode("cp1252"), "text/html; charset=iso-8859-1"))
    assert text == f"# “Größe”\n\n[next]({site.url}/v2/b)\n\n```\nif a < b:\n    go(a_b)\n```"


async def test_a_redirect_is_followed_only_on_the_same_host_and_port(fetch, site, other):
    site.routes["/next"] = Answer(status=302, headers={"location": f"{other.url}/x"})
    assert f"redirects to another host or port: {other.url}/x" in await fetch(
        Answer(status=301, headers={"location": "next"})
    )
    assert not other.seen


async def test_a_page_that_unpacks_without_end_is_cut(fetch):
    text = await fetch(page(gzip.compress(b"a" * (20 << 20)), **{"content-encoding": "gzip"}))
    assert len(text) < 1_050_000
    assert "The page is cut here" in text


async def test_a_page_of_too_many_tags_gives_its_start(fetch, monkeypatch):
    monkeypatch.setattr(reading, "_MOST_TAGS", 4)
    assert (await fetch(page(b"<p>a</p><p>b</p><p>c</p>", "text/html"))).startswith("a\n\nb\n[The page is cut here")


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (Answer(b"Gone.", 404), "HTTP 404"),
        (page(b"%PDF\0", "application/pdf"), "is application/pdf, and not text"),
        (page(gzip.compress(b"a" * 99)[:-4], **{"content-encoding": "gzip"}), "breaks off"),
        (Answer(status=302, headers={"location": "/doc"}), "redirects more than"),
        (Answer(b"start", then="hold"), "did not give the whole page in 1 s"),
    ],
)
async def test_a_failure_names_its_cause(fetch, monkeypatch, answer, cause):
    if answer.then == "hold":
        monkeypatch.setattr(download, "SECONDS", 1)
    with pytest.raises(ToolError, match=cause):
        await fetch(answer)


@pytest.mark.parametrize("url", ["file:///etc/passwd", "ftp://a.test/", "a.test", "http://", "http://me:pw@a.test/"])
def test_only_plain_http_addresses_are_taken(url):
    with pytest.raises(ToolError):
        parse_url(url)


@pytest.mark.parametrize(
    ("host", "address", "allowed"),
    [
        ("a.test", "93.184.216.34", True),
        ("localhost", "127.0.0.1", True),
        ("10.0.0.1", "10.0.0.1", True),
        ("a.test", "127.0.0.1", False),
        ("a.test", "::ffff:192.168.0.1", False),
        ("localhost", "10.0.0.1", False),
        ("169.254.1.1", "169.254.1.1", False),
        ("::ffff:a9fe:101", "::ffff:a9fe:101", False),
        ("fe80::1", "fe80::1", False),
    ],
)
def test_an_inner_address_must_be_named_and_not_link_local(host, address, allowed):
    if allowed:
        check_addresses(host, [address])
    else:
        with pytest.raises(ToolError, match=r"private|link-local"):
            check_addresses(host, ["93.184.216.34", address])


async def test_each_host_and_port_is_asked_for_in_plan_too_and_children_lack_it(project, server, site, other):
    asked = []

    async def consent(request):
        asked.append(request.preview.title)
        return Consent("session")

    fetches = [calls("web_fetch", url=url) for url in (f"{site.url}/a", f"{site.url}/b", f"{other.url}/a")]
    server.respond = by_prompt({"Go": script(*fetches, starts("scout"), calls("wait_subagents")), "Be": script()})
    async with chatting(project, server.settings(mode="plan"), consent=consent) as chat:
        await chat.send("Go.")
    assert asked == [f"Fetch a page from {each.url.removeprefix('http://')}" for each in (site, other)]
    assert "web_fetch" not in next(seen for seen in server.requests if "Be scout" in seen.said("user")[0]).defined
