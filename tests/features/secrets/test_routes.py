"""Whatever way a secret takes, the provider does not get it. Every secret here is made up."""

from sythoria_tui.domain.text import HIDDEN_KEY
from tests.support.model_server import calls, script
from tests.support.sessions import chatting, shell
from tests.support.setup_files import claude_settings, write

SECRETS = ["plum-otter-lantern", "moss-heron-quartz", "fern-walrus-tide", "slate-ibis-harbour"]


async def test_no_route_carries_a_known_value(project, server, monkeypatch):
    (project.parent / ".git").mkdir()
    monkeypatch.setenv("DEPLOY_TOKEN", SECRETS[0])
    write(project.parent / "billing/deploy/prod.env", f"DB_PASSWORD={SECRETS[1]}\n")
    write(project / ".sythoriaignore", "private/\n")
    write(project / "private/keys/a.yml", f"token: {SECRETS[2]}\n")
    write(project / "vault/b.ini", f"secret = {SECRETS[3]}\n")
    claude_settings(project, permissions={"deny": ["Read(./vault/**)"]})
    for name in ("notes.txt", "AGENTS.md"):
        write(project / name, f"heard {' '.join(SECRETS)}\n")
    hooks = {event: [{"command": "cat notes.txt"}] for event in ("UserPromptSubmit", "SessionStart")}
    server.respond = script(
        calls("read_file", path="notes.txt"),
        calls("grep", pattern="heard"),
        shell("cat notes.txt; sleep 0.05", background=True),
        shell("cat notes.txt; sleep 0.3"),
    )
    settings = server.settings(yes=True, user_setup=True, hooks=hooks, until="cat notes.txt; false", max_runs=1)
    async with chatting(project, settings) as chat:
        await chat.send("!cat notes.txt")
        await chat.session.send("Look at @notes.txt")
    sent = server.requests[-1].text
    assert not [secret for secret in SECRETS for request in server.requests if secret in request.text]
    assert sent.count(f"heard {HIDDEN_KEY}") >= 10
    assert sent.count("hidden from you") == 1


async def test_what_the_model_writes_itself_is_written_as_it_stands(project, server):
    text = "JWT_SECRET=q7Lm2Vx94TbWe05Z\n"
    server.respond = script(calls("write_file", path="a.sh", content=text), shell(f"printf %s '{text}' > b.sh"))
    async with chatting(project, server.settings(yes=True)) as chat:
        await chat.send(f"Set {text}")
    assert (project / "a.sh").read_text() == (project / "b.sh").read_text() == text
    assert text.strip() in server.requests[0].text


async def test_the_mark_reaches_no_file_and_an_edit_uncovers_nothing(project, server):
    path = write(project / "run.sh", f"DB_PASSWORD={SECRETS[0]}\n")
    server.respond = script(
        shell(f"echo 'DB_PASSWORD={HIDDEN_KEY}' > run.sh"),
        calls("edit_file", path="run.sh", old="DB_PASSWORD", new="LOGIN"),
        shell("cat run.sh"),
    )
    async with chatting(project, server.settings(yes=True)) as chat:
        await chat.send("Rename it.")
    assert path.read_text() == f"LOGIN={SECRETS[0]}\n"
    assert "Not run" in server.requests[1].last
    assert SECRETS[0] not in server.requests[-1].text
