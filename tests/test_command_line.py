import json
import os
import signal
import socket
import subprocess

import pytest

from tests.support.model_server import Answer, script, stalls
from tests.support.repositories import Checkout
from tests.support.sessions import COMMAND, FIX, READ, Rpc, run_command


def test_one_turn_prints_the_answer_as_harmless_text(project, server):
    server.respond = script(Answer("Looking.", calls=READ.calls), "It \x1b[2Jsubtracts\x07.")
    assert run_command(project, *server.flags(), "-p", "What?") == (0, "Looking.\nIt subtracts␇.\n", "")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_piped_text_is_the_message_or_an_attachment(project, server, monkeypatch, encoding):
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")  # as a pipe has on Windows
    server.respond = script("✓ 日本")
    piped = "Café\r\nJWT_SECRET=q7Lm2Vx94TbWe05Z".encode(encoding)
    assert run_command(project, *server.flags(), stdin=piped)[1] == "✓ 日本\n"
    run_command(project, *server.flags(), "-p", "Explain", stdin="Café @app.py".encode(encoding))
    assert [seen.last for seen in server.requests] == [
        "Café\nJWT_SECRET=[key removed]",
        '<file path="stdin">\nCafé @app.py\n</file>\n\nExplain',
    ]


def test_one_turn_in_a_worktree_says_where_its_changes_are(project, server):
    Checkout.new(project, {})
    server.respond = script(FIX)
    assert "1 file wait in the worktree" in run_command(project, *server.flags(), "--worktree", "--yes", "-p", "Fix")[2]


def test_json_has_one_event_a_line(project, server):
    server.respond = script("One\u2028line")
    _, printed, _ = run_command(project, *server.flags(), "--json", "-p", "Hi")
    assert [json.loads(line)["type"] for line in printed.splitlines()] == ["session", "text", "usage", "result"]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--max-steps", "26"], "--max-steps"),
        (["--context-size", "big"], "--context-size"),
        (["--mode", "ask"], "plan, agent"),
        (["--tools", "read_file,teleport"], "teleport"),
        (["--provider", "antropic"], "Did you mean anthropic?"),
        (["--base-url", "not a url"], "web address"),
        (["--cwd", "nowhere"], "nowhere"),
        (["--resume", "nosuch"], "nosuch"),
        (["--fork"], "--fork needs"),
        (["--local"], "--local"),
        (["hello"], "in quotes"),
        (["docter"], "did you mean doctor?"),
        (["map", "the", "code"], "in quotes"),
        (["--resume"], "needs an ID"),
    ],
)
def test_bad_usage_exits_2_with_the_cause(project, server, flags, cause):
    code, printed, complaint = run_command(project, *server.flags(), *flags, "-p", "Hi")
    assert (code, printed, server.requests) == (2, "", [])
    assert cause in complaint.splitlines()[-1]


def test_no_model_or_no_text_is_bad_usage(project, server):
    assert run_command(project, "-p", "Hi")[0] == run_command(project, *server.flags())[0] == 2


def test_a_server_that_is_down_exits_1_with_one_message(project):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        code, _, complaint = run_command(project, "--base-url", address, "--model", "m", "--json", "-p", "Hi")
    assert (code, complaint) == (1, "")


def test_an_interrupt_exits_130_and_keeps_the_words(project, server):
    server.respond = script(stalls("Half"))
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*COMMAND, *server.flags(), "-p", "Hi"], cwd=project, **pipes) as process:
        assert process.stdout.read(4) == b"Half"
        process.send_signal(signal.SIGINT)
        assert (process.wait(30), process.stderr.read()) == (130, b"")
    run_command(project, *server.flags(), "--continue", "-p", "Go on")
    assert server.requests[-1].said("assistant") == ["Half"]


def test_rpc_answers_each_line_once_and_finishes_at_the_end_of_input(project, server):
    lines = b'{"input": "Hi"}\r\n\nnot json\n{"input": 7}\n[]\n\xff\n{"input": "!echo mine"}'
    code, printed, _ = run_command(project, *server.flags(), "--rpc", stdin=lines)
    kinds = [json.loads(line)["type"] for line in printed.splitlines()]
    assert (code, kinds.count("ready"), kinds.count("error"), kinds.count("text")) == (0, 7, 4, 1)
    assert "mine\\n[exit code 0]" in printed


def test_rpc_takes_commands_during_a_turn_and_the_lock_dies_with_the_process(project, server):
    server.respond = script(stalls())
    with Rpc(project, *server.flags()) as rpc:
        rpc.write("Hi")
        assert any(json.loads(line)["type"] == "text" for line in rpc.process.stdout)
        assert "Total" in rpc.send(":usage")[-1]["text"]
        code, _, complaint = run_command(project, *server.flags(), "--continue", "-p", "Me too")
        assert code == 1
        assert "--fork" in complaint
    server.respond = script()
    assert run_command(project, *server.flags(), "--continue", "-p", "Me too")[:2] == (0, "Done.\n")


def test_doctor_shows_sources_and_findings_and_no_secret(project, server, monkeypatch):
    monkeypatch.setenv("SYTHORIA_KEY_ENV", "MY_KEY")
    monkeypatch.setenv("MY_KEY", "very-secret-key")
    server.respond = lambda seen: Answer(calls=[("look_up", {"word": "heron"})]) if seen.tools else "OK"
    flags = ["doctor", "--base-url", f"{server.url}?key=another-secret", "--model", "scripted"]
    server.respond, healthy = lambda seen: Answer("Bad key very-secret-key", status=401), server.respond
    code, printed, _ = run_command(project, *flags)
    assert code == 1
    assert "FAILED" in printed
    assert "secret" not in printed
    server.respond = healthy
    code, printed, _ = run_command(project, "doctor", "--base-url", server.url, "--model", "scripted")
    assert code == 0
    assert all(words in printed for words in ("(--model)", "(SYTHORIA_KEY_ENV)", "assumed", "called a tool"))


def test_a_pipe_gets_utf_8_whatever_the_locale(project, server, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    server.respond = script("Café")
    assert run_command(project, *server.flags(), "-p", "Hi")[:2] == (0, "Café\n")
    assert "modèle" in run_command(project, "doctor", "--model", "modèle")[1]


def test_map_prints_signatures(project):
    assert run_command(project.parent, "map", "project") == (0, "app.py\n  1: def add(a, b)\n", "")
    assert run_command(project, "map", "nowhere")[0] == 2


def test_a_slow_pipeline_is_waited_for_but_not_a_pipe_that_was_left_open(project, server):
    command = [*COMMAND, *server.flags(), "-p"]
    silent, other_end = os.pipe()
    producer = "(until [ -e go ]; do sleep 0.05; done; echo FAILED egret)"
    slow = ["sh", "-c", f'{producer} | "$@"', "sh", *command, "Slow."]
    with open(silent), open(other_end, "w"), subprocess.Popen(slow, cwd=project, stderr=subprocess.PIPE) as pipeline:
        try:
            assert subprocess.run([*command, "Open."], cwd=project, stdin=silent, timeout=60).returncode == 0
            assert b"waiting for the piped text" in pipeline.stderr.readline()
        finally:
            (project / "go").touch()
    assert ["egret" in request.text for request in server.requests] == [False, True]
