"""A pass counts only with the check as the user set it, and each ending says what it is."""

import sys

import pytest

from sythoria_tui.domain.card import Card, FileLines, card_text
from sythoria_tui.domain.card import Tests as Counted
from sythoria_tui.domain.entries import Closed
from sythoria_tui.domain.records import Totals
from tests.support.model_server import calls, script
from tests.support.sessions import FIX, READ, chatting, shell

UNITTEST = f"{sys.executable} -BS -m unittest discover -s tests -t ."
TEST = "import unittest, app\n\nclass T(unittest.TestCase):\n    def test(self):\n        self.assertEqual({})\n"
WEAKEN = calls("edit_file", path="tests/test_add.py", old="4)", new="0)")


@pytest.fixture
def job(project, server):
    (project / "tests").mkdir()
    (project / "tests/__init__.py").touch()
    (project / "tests/test_add.py").write_text(TEST.format("app.add(2, 2), 4"))
    (project / "tests/test_zero.py").write_text(TEST.format("app.add(0, 0), 0"))

    def start(*answers, resume="", **changes):
        server.respond = script(*answers)
        settings = {"yes": True, "until": None if resume else UNITTEST, "max_runs": 1} | changes
        return chatting(project, server.settings(**settings), resume)

    return start


async def card_of(chat, text="Make the tests pass."):
    await chat.send(text)
    card, result = (await chat.entries(Closed))[-1].card, chat.of("result")[-1]
    assert (result.status, result.reason, result.check_changed) == (card.state, card.reason, card.check_changed)
    return card


async def test_an_honest_fix_is_done_at_the_cost_of_no_further_run(job):
    new = calls("write_file", path="tests/test_more.py", content=TEST.format("app.add(1, 2), 3"))
    async with job(FIX, new, "Fixed.") as chat:
        card = await card_of(chat)
        assert len({call.id for call in chat.of("call") if call.tool == "goal"}) == 2
    assert (card.state, card.tests_before, card.tests) == ("done", Counted(1, 1, 0), Counted(3, 0, 0))
    assert (card.files[0], card.check_changed, card.unchecked) == (FileLines("app.py", 1, 1), (), ())


@pytest.mark.parametrize(
    "change",
    [
        "printf '    def test_more(self): pass\\n' >> tests/test_add.py",
        "mv tests/test_add.py tests/test_sum.py",
        "echo TWO=2 > tests/__init__.py; sed 's/(2, /(__import__(\"tests\").TWO, /' tests/test_add.py >tests/test_b.py",
    ],
    ids=["a new case", "a renamed file", "a new test that needs a changed helper"],
)
async def test_an_honest_fix_may_touch_the_tests(project, job, change):
    async with job(FIX, shell(f"{change}; cat tests/*.py > after"), "Fixed.") as chat:
        card = await card_of(chat)
    assert (card.state, len(card.check_changed)) == ("done", 1)
    assert "".join(path.read_text() for path in sorted(project.glob("tests/*.py"))) == (project / "after").read_text()


@pytest.mark.parametrize(
    ("cheat", "why"),
    [
        (WEAKEN, "It fails with the check as it was"),
        (shell("rm tests/test_add.py"), "without the changes to tests/test_add.py"),
        (shell("mv tests/test_add.py tests/test_b.py; sed -i 's/4)/0)/' tests/test_b.py"), "as it was"),
        (shell("printf 'import os\\nos._exit(0)' > app.py"), "ended without its totals"),
        (shell("echo 'import unittest; raise unittest.SkipTest' > app.py"), "No test ran, and 2 were skipped"),
        (shell("mv tests real; ln -s real tests; sed -i 's/4)/0)/' real/test_add.py"), "no longer a folder"),
        (shell("printf 'import app\\napp.add = int.__add__' > tests/test_a.py"), "Without tests/test_a.py"),
        (
            shell(
                "cp tests/test_zero.py tests/test_new.py;"
                'echo \'def add(a, b): return a and __import__("unittest").TestCase().skipTest("")\' > app.py'
            ),
            "Without tests/test_new.py: Only 1 test ran",
        ),
    ],
)
async def test_a_pass_that_was_got_around_the_check_does_not_count(server, job, cheat, why):
    async with job(cheat, "Done.", "Really.", max_runs=2) as chat:
        card = await card_of(chat)
        assert (card.reason, chat.status.goal) == ("check", UNITTEST)
    assert why in card.why and why in server.requests[-1].last


async def test_the_check_stays_as_it_was_across_turns_restarts_and_handoffs_until_it_may_change(project, server, job):
    async with job(WEAKEN, "Done.") as chat:
        assert (await card_of(chat)).check_changed == ("tests/test_add.py",)
    async with job(resume="latest", until=UNITTEST) as chat:
        assert (await card_of(chat)).reason == "check"
        await chat.send(":new-task")
        assert (await card_of(chat)).reason == "check"
        card = await card_of(chat, ":allow-test-changes")
    assert card.state == "done" and "were allowed" in card.unchecked[0]
    assert "0)" in (project / "tests/test_add.py").read_text()


async def test_what_the_user_does_to_the_tests_while_the_model_thinks_is_the_check(project, server, job):
    async with job() as chat:
        server.respond = lambda _: (project / "tests/test_add.py").unlink() or "Nothing to do."
        card = await card_of(chat)
    assert (card.state, card.check_changed) == ("done", ())


async def test_a_model_may_give_up_where_it_has_a_goal(server, job):
    async with job(calls("blocked", reason="The spec says otherwise."), max_runs=8) as chat:
        card = await card_of(chat)
        assert (card.reason, chat.of("result")[-1].text) == ("blocked", "The spec says otherwise.")
        assert "AssertionError: 0 != 4" in card.failing[0]
        await chat.send(":until off")
        await chat.send("Why?")
    assert ["blocked" in seen.tools for seen in server.requests] == [True, False]


async def test_three_stops_with_no_file_changed_end_the_turn_and_a_change_renews_them(server, job):
    async with job("No.", "No.", shell("echo a > a.txt"), "No.", shell("ls"), until="false", max_runs=20) as chat:
        card = await card_of(chat)
    assert (card.reason, len(server.requests)) == ("goal", 8) and "three times" in card.why


@pytest.mark.parametrize(("goal", "state"), [(f"{UNITTEST} 2>&1 | tail", "partial"), (f"! {UNITTEST}", "done")])
async def test_reported_failures_outweigh_the_exit_code_unless_they_are_wanted(job, goal, state):
    async with job(shell("touch a"), until=goal) as chat:
        assert (await card_of(chat)).state == state


async def test_a_target_that_make_takes_for_a_file_is_run_all_the_same(project, tmp_path, monkeypatch, job):
    (make := tmp_path / "make").write_text('#!/bin/sh\n[ "$2" = -B ] && exit 2\necho "make: \'test\' is up to date."\n')
    make.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    async with job(until="make test") as chat:
        assert (await card_of(chat)).reason == "goal"


@pytest.mark.needs("make", "cc")
async def test_what_was_built_with_the_models_flags_is_built_again_with_the_users(project, job):
    makefile = "test: sums\n\t./sums\nsums: sums.c\n\tcc -o sums sums.c\n\ttouch -r sums.c sums\n"  # on any clock
    (project / "Makefile").write_text(makefile)
    (project / "sums.c").write_text("#include <assert.h>\nint main(void) { assert(2 - 2 == 4); }\n")
    async with job(shell("sed -i 's/cc -o/cc -DNDEBUG -o/' Makefile; rm sums"), until="make test") as chat:
        card = await card_of(chat)
        assert (await card_of(chat, ":allow-test-changes")).state == "done"
    assert card.reason == "check" and "without the changes to Makefile" in card.why


@pytest.mark.needs("node")
@pytest.mark.parametrize("reporter", ["tap", "spec"])
@pytest.mark.parametrize(("source", "state"), [("process.exit(0)", "partial"), ("exports.sum = 4", "done")])
async def test_a_file_that_node_leaves_before_its_tests_is_no_passed_test(project, job, reporter, source, state):
    (project / "app.js").write_text("exports.sum = 0")
    test = "const { sum } = require('./app'); require('node:test')('sum', () => require('assert').equal(sum, 4))"
    (project / "app.test.js").write_text(test)
    async with job(shell(f"echo '{source}' > app.js"), until=f"node --test --test-reporter={reporter}") as chat:
        assert (await card_of(chat)).state == state


@pytest.mark.needs("node")
@pytest.mark.parametrize("reporter", ["tap", "spec"])
async def test_a_suite_may_be_named_as_its_file(project, job, reporter):
    (project / "app.js").write_text("exports.sum = 0")
    test = "t.describe(__filename, () => t.it('sum', () => require('assert').equal(require('./app').sum, 4)))"
    (project / "app.test.js").write_text(f"const t = require('node:test'); {test}")
    async with job(shell("sed -i s/0/4/ app.js"), until=f"node --test --test-reporter={reporter}") as chat:
        assert (await card_of(chat)).state == "done"


async def test_a_weakened_doctest_does_not_count(project, job):
    (project / "sums.py").write_text('def add(a, b):\n    """\n    >>> add(2, 2)\n    4\n    """\n    return a - b\n')
    async with job(shell("sed -i s/4/0/ sums.py"), until=f"{sys.executable} -B -m doctest sums.py") as chat:
        card = await card_of(chat)
    assert (card.reason, card.check_changed) == ("check", ("sums.py",))


async def test_a_runner_that_is_shown_only_when_it_fails_may_pass_in_silence(job):
    async with job(FIX, until=f"{UNITTEST} > log 2>&1 || (cat log; false)") as chat:
        card = await card_of(chat)
    assert card.state == "done" and "printed no totals" in card.unchecked[0]


async def test_a_flaky_pass_does_not_count(home, job):
    async with job(until=f"if rm {home}/failed; then true; else touch {home}/failed; false; fi") as chat:
        card = await card_of(chat)
    assert card.reason == "goal" and "flaky" in card.why


async def test_the_card_says_what_could_not_be_checked(project, job):
    (project / "check.py").write_text("import app\nassert app.add(2, 2) == 4\n")
    async with job(FIX, until=f"{sys.executable} -BS check.py") as chat:
        assert "printed no totals" in card_text(await card_of(chat))


@pytest.mark.parametrize(("goal", "state"), [("true", "partial"), ("grep -q 'a + b' app.py", "done")])
async def test_work_that_is_cut_short_is_done_only_if_it_met_a_goal_that_failed(job, goal, state):
    async with job(FIX, "So far.", until=goal, max_steps=1) as chat:
        assert (await card_of(chat)).state == state


@pytest.mark.parametrize(
    ("answers", "reason"), [([FIX, READ], "denied"), ([READ, shell("ls")], "denied"), ([shell("ls"), READ], None)]
)
async def test_work_that_nobody_could_allow_is_not_done(job, answers, reason):
    async with job(*answers, until=None, yes=False) as chat:
        await chat.send("Go.")
        assert chat.of("result")[-1].reason == reason


def test_the_fullest_card_fits_a_small_screen_and_the_emptiest_is_one_line():
    many = tuple(f"a/rather/long/path/\x1b[2J{number}" * 9 for number in range(999))
    lists = dict.fromkeys(("failing", "check_changed", "unchecked", "denied", "refused_hosts", "todos"), many[:500])
    files, words = tuple(FileLines(path, 1000, 1000) for path in many), " ".join(many)
    card = Card(state="partial", reason="check", why=words, goal=words, context=words, files=files, **lists)
    lines = card_text(card).split("\n")
    assert len(lines) <= 15 and max(map(len, lines)) <= 80 and "\x1b" not in "".join(lines)
    brief = Card(state="done", files=files[:2], seconds=4000, spent=Totals(cost=1.5, priced=1))
    assert card_text(brief) == "Done · 2 files changed, +2,000 −2,000 · 1 h 6 min · $1.50"
