from sythoria_tui.acp.calls import Calls
from sythoria_tui.acp.editor import fenced
from sythoria_tui.acp.hunks import Hunk, hunks
from sythoria_tui.domain.events import CallChanged
from sythoria_tui.workspace.editing.diff import unified_diff


def test_each_hunk_of_each_file_becomes_old_and_new_text():
    before = "".join(f"{number}\n" for number in range(1, 21))
    diff = unified_diff("a b.txt", before, before.replace("2\n3\n", "-- two\n3\n", 1).replace("20\n", "end"))
    diff += unified_diff("new", None, "x\u2028y\n") + unified_diff("empty", None, "")
    assert list(hunks(diff)) == [
        Hunk("a b.txt", 2, "1\n2\n3\n4\n5\n", "1\n-- two\n3\n4\n5\n"),
        Hunk("a b.txt", 20, "17\n18\n19\n20\n", "17\n18\n19\nend"),
        Hunk("new", 1, None, "x\u2028y\n"),
        Hunk("empty", 1, None, ""),
    ]


def test_output_cannot_close_its_fence():
    assert fenced("a\n```\n# b\n") == "````\na\n```\n# b\n````"


def test_a_model_that_repeats_its_call_ids_gets_distinct_ones():
    sent = []
    calls = Calls(sent.append, lambda: "/project")
    for state in ("waiting", "done", "waiting", "failed"):
        calls.changed(CallChanged(id="call_0", run="", tool="grep", arguments={"pattern": 1}, state=state))
    assert [update.tool_call_id for update in sent] == ["call_0", "call_0", "call_0#2", "call_0#2"]
