"""In a small window, cuts take the noise and leave what the model is working on."""

import argparse
import inspect

import pytest

from sythoria_tui.domain.entries import Cut
from tests.support.model_server import calls, script
from tests.support.sessions import chatting, prose, shell


def code(name, lines):
    return "".join(f"    assert {name}(value, other) == expected_result\n" for _ in range(lines))


@pytest.fixture
def small(server):
    server.window = 8192
    return server


async def run(project, server, *answers):
    server.respond = script(*answers)
    async with chatting(project, server.settings(yes=True)) as chat:
        await chat.send("Work.")
        cuts = await chat.entries(Cut)
    assert not server.refusals
    return server.requests[-1], cuts


async def test_what_was_just_read_outlasts_old_output_and_echoes_of_edits(project, small):
    (project / "lib.py").write_text("".join(f"def f{n}():\n{code('echoed', 3)}" for n in range(5)))
    (project / "old.py").write_text(code("old", 95))
    (project / "tests.py").write_text(code("needed", 90) + "THE_LAST_TEST\n")
    (project / "new.py").write_text(code("new", 110))
    edits = [calls("edit_file", path="lib.py", old=f"def f{n}", new=f"def g{n}") for n in range(4)]
    reads = [calls("read_file", path=f"{name}.py") for name in ("old", "tests", "new")]
    last, _ = await run(project, small, reads[0], *edits, *reads[1:])
    assert "THE_LAST_TEST" in last.text and "110\t    assert new" in last.last
    assert "assert echoed" not in last.text and "assert old" not in last.text


async def test_a_read_in_hand_also_outlasts_a_summary(project, small):
    (project / "tests.py").write_text(code("needed", 60) + "THE_LAST_TEST\n")
    (project / "new.py").write_text(code("new", 110))
    talk = [calls("glob", pattern=f"{n}*") for n in range(5)]
    for step in talk:
        step.text = prose(1, 450)
    last, cuts = await run(
        project, small, *talk, calls("read_file", path="tests.py"), calls("read_file", path="new.py")
    )
    assert cuts and "THE_LAST_TEST" in last.said("tool")[-2]
    assert "older than the steps that follow" in cuts[-1].head


async def test_a_trimmed_read_says_which_lines_it_had(project, small):
    (project / "long.py").write_text(code("long", 2400))
    (project / "new.py").write_text(code("new", 230))
    reads = calls("read_file", path="long.py", offset=1995, limit=130), calls("read_file", path="new.py")
    last, _ = await run(project, small, *reads)
    assert last.said("tool")[0] == "[… lines 1995-2124 cut; read them again if needed …]"


@pytest.mark.parametrize(("lines", "is_whole"), [(75, True), (400, False)])
async def test_a_result_is_not_cut_to_save_less_than_getting_it_back_costs(project, small, lines, is_whole):
    (project / "out.txt").write_text(text := code("shown", lines))
    last, _ = await run(project, small, shell("cat out.txt"))
    assert (text in last.last) == is_whole


async def test_a_source_file_of_12_kb_takes_one_request(project, small):
    source = inspect.getsource(argparse)
    for number in range(6):
        (project / f"{number}.py").write_text(source[number * 12_000 :][:12_000].rpartition("\n")[0] + "\nTHE_END\n")
    await run(project, small, *(calls("read_file", path=f"{number}.py") for number in range(6)))
    assert all(request.last.endswith("THE_END") for request in small.requests[1:])


async def test_a_long_search_gives_up_the_lines_around_its_hits_first(project, small):
    (project / "big.py").write_text("".join(f"def handler_{n}():\n{code('filler', 30)}" for n in range(12)))
    last, _ = await run(project, small, calls("grep", pattern="^def handler", after=25))
    assert all(f"{n * 31 + 1}:def handler_{n}():\n{n * 31 + 2}-    assert" in last.last for n in range(12))
    assert last.last.count("big.py") == 1 and "12 hits in 1 file" in last.last and "recall" in last.last


async def test_room_that_is_kept_for_reads_is_not_given_out_twice(project, small):
    sizes = [40, 20, 60, 20, 60] * 4
    for n, size in enumerate(sizes):
        (project / f"{n}.py").write_text(code(f"compute_the_value_of_f{n}", size))
    await run(project, small, *(calls("read_file", path=f"{n}.py") for n in range(len(sizes))))
    assert all(f"_f{n}(" in request.text for n, request in enumerate(small.requests[2:]))  # the read before the last
