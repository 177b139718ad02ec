import pytest

from sythoria_tui.domain.details import Answered, Exit, Found, Planned, Reported
from sythoria_tui.domain.entries import (
    AssistantMessage,
    Attachment,
    Clip,
    Correction,
    Cut,
    Edited,
    Excerpt,
    InboxItem,
    NoteToModel,
    NoteToUser,
    Preamble,
    ToolResult,
    Undone,
    UserMessage,
)
from sythoria_tui.domain.events import CallChanged, Output
from sythoria_tui.domain.model import ToolCall
from sythoria_tui.ui.chat.feed import Feed
from tests.support.chat_app import call, drawn, sent

EDIT = AssistantMessage(calls=(call("1", "edit_file", path="a.py", old="a", new="b"),))


def feed(*entries):
    made = Feed()
    for entry in entries:
        made.add(entry)
    return made


def exited(output, code):
    advice = f"[exit code {code}]"
    text = f"{output}\n{advice}"
    return ToolResult("1", "shell", text, bool(code), "output", details=Exit("exited", code), advice=advice)


def rows(made, width=100):
    return [row for block in made.blocks for row in drawn(block.parts, width) if row]


def unfolded(made):
    for block in made.blocks:
        if block.parts and block.foldable and block.folded:
            block.toggle()
    return rows(made)


def test_entries_for_the_model_alone_show_nothing():
    hidden = (
        NoteToModel("a"),
        Preamble("b"),
        Clip(1, "c"),
        Cut(1, "d"),
        Correction("m"),
        Edited(1, "p", "", ""),
        Undone(1),
    )
    assert feed(*hidden, sent(1, verbatim=3)).blocks == []


def test_a_question_is_shown_as_typed_with_its_attachments():
    entry = UserMessage("# not **a** title\n  second", (Attachment("a.py", "secret"), Attachment("b c.md", "")))
    assert rows(feed(entry)) == ["❯ # not **a** title", "    second", "  └ Attached a.py, b c.md"]


@pytest.mark.parametrize(
    ("text", "more"), [("line\n" * 99 + "end", "88 more lines"), ("x" * 9997 + "end", "8,800 more characters")]
)
def test_a_long_question_is_folded(text, more):
    made = feed(UserMessage(text))
    assert rows(made)[-1] == f"  … {more} ▸"
    assert len(rows(made)) <= 14
    assert unfolded(made)[-2].endswith("end")


def test_a_call_runs_until_its_result_and_then_opens():
    made = feed(AssistantMessage(calls=(call("1", "grep", pattern="add", path="src"),)))
    assert rows(made) == ["○ Search add in src · queued ▸"]
    made.add(ToolResult("1", "grep", "a.py:1:add\na.py:2:add\n", details=Found(1, 2)))
    assert rows(made) == ["✓ Search add in src · 2 matches in 1 file ▸"]
    assert unfolded(made)[1:] == ["  │ a.py:1:add", "  │ a.py:2:add"]


def test_a_call_stays_on_one_row_however_long_its_subject():
    made = feed(AssistantMessage(calls=(call("1", "shell", command="echo 語\n" * 500),)))
    (row,) = rows(made, 50)
    assert row.endswith("… · queued ▸")


def test_a_running_command_shows_its_last_lines_and_a_progress_bar_in_place():
    made = feed(AssistantMessage(calls=(call("1", "shell", command="make"), call("2", "grep", pattern="add"))))
    made.follow(CallChanged(id="1", run="", tool="shell", arguments={"command": "make"}, state="running"))
    for piece in ("".join(f"step {number}\n" for number in range(9)), "10%", "\r90%"):
        made.print(Output("1", piece))
    shown = [f"  │ step {number}" for number in range(4, 9)]
    assert rows(made) == ["● Run make · running ▸", *shown, "  │ 90%", "○ Search add · queued ▸"]
    made.add(exited("built", 0))
    assert rows(made)[0] == "✓ Run make · 1 line ▸"


def test_calls_that_share_an_id_get_their_results_in_order():
    asked = AssistantMessage(calls=(call("", "shell", command="a"), call("", "shell", command="b")))
    assert [row[0] for row in rows(feed(asked, ToolResult("", "shell", "x")))] == ["✓", "○"]


def test_a_call_left_behind_stops_running():
    assert "no result" in rows(feed(EDIT, AssistantMessage("Later")))[0]


def test_a_failed_command_shows_its_last_lines():
    result = exited("a\nb\n[ERROR: disk full.]", 1)
    made = feed(AssistantMessage(calls=(call("1", "shell", command="make"),)), result)
    assert rows(made) == ["✗ Run make · exit code 1 ▸", "  │ a", "  │ b", "  │ [ERROR: disk full.]"]


@pytest.mark.parametrize("written", ["{oops", "[1]", "", '{"path": null}', '{"a": "\\ud800"}', "\ud800", "[" * 9999])
def test_malformed_arguments_are_shown_as_text(written):
    made = feed(AssistantMessage(calls=(ToolCall("1", "tool", written),)))
    assert unfolded(made)[0].startswith("○ tool")


def test_an_edit_shows_its_diff():
    diff = "--- a/a.py\n+++ b/a.py\n@@ -1 +1 @@\n-a\r\n+b\r\n@@ -8,0 +9 @@\n+c\n"
    made = feed(EDIT, ToolResult("1", "edit_file", "Edited", diff=diff))
    assert rows(made) == ["✓ Edit a.py · +2 −1 ▾", "    1 - a", "    1 + b", "    ⋮", "    9 + c"]


def test_a_long_diff_shows_its_start():
    made = feed(EDIT, ToolResult("1", "edit_file", "Edited", diff="@@ -0,0 +1,100 @@\n" + "+a\n" * 100))
    assert rows(made)[-1] == "  … 85 more lines ▸"
    assert len(unfolded(made)) == 101


@pytest.mark.parametrize(("stop", "word"), [("cancelled", "Cancelled"), ("length", "limit"), ("refused", "refused")])
def test_an_unfinished_answer_is_marked(stop, word):
    text, mark = rows(feed(AssistantMessage("So far", stop=stop)))
    assert text == "  So far" and word in mark


def test_a_notice_stands_where_a_rewrite_happened_and_follows_the_requests_until_the_next():
    made = feed(Clip(1, ""), sent(1, condensed=1), NoteToUser("one"), last := sent(1, condensed=1, verbatim=2))
    assert rows(made) == [f"◇ {last.notice}", "· one"] and made.blocks[0].sent is last
    for entry in Cut(5, ""), sent(1, omitted=12, condensed=3, summarized=40), NoteToUser("two"):
        made.add(entry)
    notice = "◇ Context: 12 omitted · 3 condensed · 40 summarized — 27.1k of 32.8k tokens · transcript intact"
    assert rows(made) == [f"◇ {last.notice}", "· one", notice, "· two"]
    made.add(sent(2, omitted=12, condensed=3, summarized=40))
    made.add(sent(2, verbatim=5))
    assert rows(made)[2:] == [notice, "· two", notice]


@pytest.mark.parametrize("start", ["", "Found it:\n\n"])
def test_a_reports_preview_is_never_the_language_of_a_fence(start):
    made = feed(InboxItem("report", "Report", f"{start}```python\n\nfirst()\nsecond()\nthird()\n```"))
    assert "first()" in "".join(rows(made)) and "python" not in "".join(rows(made))


def test_the_saved_answer_takes_over_the_streamed_one():
    made = Feed()
    made.stream("reasoning", "Hmm")
    assert "Thinking…" in rows(made)[0]
    made.stream("text", "One\n\nTw")
    streamed = made.blocks[-1].parts[1]
    made.add(InboxItem("mail", "Mail", "Hello"))
    made.stream("text", "o")
    made.add(AssistantMessage("One\n\nTwo", reasoning="Hmm"))
    assert rows(made) == ["∴ Thought ▸", "  One", "  Two", "▎ Mail ▸", "▎ Hello"]
    assert made.blocks[1].parts[1] is streamed
    assert unfolded(made)[1] == "  Hmm"


def test_the_saved_text_wins_where_it_differs():
    made = Feed()
    made.stream("text", "a key")
    assert rows(made) == ["  a key"]
    made.add(AssistantMessage("removed"))
    assert rows(made) == ["  removed"]


def test_a_reset_voids_the_stream_and_a_fragment_ends_it():
    made = Feed()
    made.stream("reasoning", "void")
    made.stream("reset", "")
    assert rows(made) == []
    made.stream("text", "Half")
    made.add(NoteToUser("Half", "fragment"))
    made.stream("text", "Next")
    assert rows(made) == ["  Half", "■ This answer broke off", "  Next"]


def test_command_output_keeps_its_columns():
    made = feed(InboxItem("command", "$ ls", "# a   *b*\nc\td\n"))
    made.say("t1   done\nt22  running", False)
    assert rows(made) == ["◆ $ ls", "  │ # a   *b*", "  │ c       d", "· t1   done", "  t22  running"]


def test_no_entry_can_send_an_escape_sequence():
    bad = "[/]a\x1b]52;c;eA==\x07\x1b[2J\x1bc\x9b\r\u202e\ud800\tz"
    made = feed(
        UserMessage(bad, (Attachment(bad, ""),)),
        AssistantMessage(f"{bad}\n```{bad}\n{bad}", (ToolCall("1", bad, bad), call("2", "t", **{bad: bad})), bad),
        ToolResult("1", bad, bad, is_error=True),
        ToolResult("2", bad, bad, diff=f"+{bad}"),
        InboxItem("report", bad, bad),
        InboxItem("command", bad, bad),
        NoteToUser(bad, "error"),
    )
    for text in "".join(rows(made)), "".join(unfolded(made)):
        assert text.isprintable() and text.count("[/]a") > 10


def test_neighbouring_reads_and_searches_share_a_row_that_tells_of_a_failure():
    made = feed(
        AssistantMessage(calls=(call("1", "grep", pattern="add"), call("2", "read_file", path="a.py"))),
        ToolResult("1", "grep", "a.py:1:add"),
        ToolResult("2", "read_file", "1\tadd"),
        AssistantMessage(calls=(call("3", "read_file", path="b.py"),), reasoning="Next"),
        ToolResult("3", "read_file", "There is no b.py. Try a.py instead.", is_error=True),
    )
    assert rows(made) == ["✓ Explore add, a.py, b.py · 2 reads, 1 search · 1 failed ▸"]
    made.blocks[0].toggle()
    assert rows(made)[-1] == "  ✗ Read b.py · There is no b.py ▸"


def test_a_page_of_a_file_is_shown_without_the_hint_for_the_model():
    page = "1\t[One.]\n2\ttwo\n[Lines 1-2 of 9. Go on with offset=3.]"
    result = ToolResult("1", "read_file", page, shape="file", excerpt=Excerpt("digest", 1, 2, 9))
    made = feed(AssistantMessage(calls=(call("1", "read_file", path="a.py"),)), result)
    assert unfolded(made) == ["✓ Read a.py · lines 1–2 of 9 ▾", "  │ 1  [One.]", "  │ 2  two"]


def test_a_specialists_report_is_a_folded_card():
    made = feed(
        InboxItem(
            "report", "Any words", "- one\n- two\n- three\n- four", details=Reported("specialist", "Docs", "done")
        )
    )
    assert rows(made) == ["▎ Docs · specialist's report · done · 4 lines ▸", "▎ • one", "▎ • two …"]
    assert unfolded(made)[-1] == "▎ • four"


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        (ToolResult("1", "db", "Refused. It is locked.", True), ["✗ db a · Refused ▾", "  │ Refused. It is locked."]),
        (ToolResult("1", "db", "row\n[Done.]"), ["✓ db a · 2 lines ▾", "  │ row", "  │ [Done.]"]),
        (ToolResult("1", "recall", "tour\n[More.]", advice="[More.]"), ["✓ Recall a · 1 line ▾", "  │ tour"]),
        (
            ToolResult("1", "glob", "No matches.txt", details=Found(1)),
            ["✓ List a in a · 1 file ▾", "  │ No matches.txt"],
        ),
        (ToolResult("1", "ask_user", "They said: Red", details=Answered("Red")), ["✓ Ask a · Red ▾", "  │ Red"]),
        (ToolResult("1", "ask_user", "Decide yourself.", details=Answered("")), ["✓ Ask a · no answer ▾"]),
        (ToolResult("1", "task", "Found.", delivers=(3,)), ["✓ Investigate a ▾"]),
        (ToolResult("1", "shell", "start", True, "output", cancelled=True), ["■ Run a · cancelled ▾", "  │ start"]),
        (ToolResult("1", "shell", "", details=Exit("background", id="b2")), ["✓ Run a · in the background as b2 ▾"]),
    ],
)
def test_a_call_is_shown_from_its_details_whatever_its_words(result, expected):
    assert unfolded(feed(AssistantMessage(calls=(call("1", result.tool, path="a"),)), result)) == expected


def test_an_argument_that_is_a_list_opens_as_lines():
    items = [{"text": "One", "state": "done"}, {"text": "Two", "state": "todo"}]
    made = feed(
        AssistantMessage(calls=(call("1", "todo", items=items),)),
        ToolResult("1", "todo", "Saved.", details=Planned(())),
    )
    assert unfolded(made)[1:] == ["  │ items:", "  │   One · done", "  │   Two · todo"]
