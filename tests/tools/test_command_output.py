import random

import pytest

from sythoria_tui.domain.secrets import Secrets
from sythoria_tui.domain.text import continued
from sythoria_tui.tools.command_output import CommandOutput

KEY = "sk-1234567890"
SAMPLES = {
    f"é日本 {KEY} and sk-12\n".encode(): "é日本 [key removed] and sk-12\n",
    b"a\r\nb\r\r\n\x1b[31mred\x1b[0m\x1b]0;title\x07 end": "a\nb\nred end",
    b"get\n 10%\r 50%\r\x1b[K100%\r\x1b[0m\ndone\r": "get\n100%\ndone",
    b"\r1/3\r2/3\r\x1b[K\r3/3": "3/3",
    b"\x00\xff\x1b": "␀\ufffd␛",
    b"sk-12345\x1b[0m67890": "[key removed]",
}


@pytest.mark.parametrize(("data", "text"), SAMPLES.items())
def test_pieces_make_the_same_text_wherever_the_bytes_are_split(data, text):
    pick = random.Random(1)
    for cuts in [range(len(data)), *(sorted(pick.sample(range(len(data)), 3)) for _ in range(50))]:
        output, shown = CommandOutput(Secrets(frozenset({KEY}))), ""
        for start, end in zip([0, *cuts], [*cuts, len(data)], strict=True):
            output.add(data[start:end])
            shown = continued(shown, output.next_piece())
            assert "\r" not in shown
        assert continued(shown, output.next_piece(last=True)) == output.text(ended=True) == text


def test_a_flood_is_shown_by_its_end_with_the_rest_counted():
    output = CommandOutput(Secrets(frozenset()))
    output.add(b"x" * 1_000_000 + b"END")
    piece = output.next_piece()
    assert piece.endswith("xEND") and len(piece) < 5000 and f"{1_000_003 - 4096:,} bytes" in piece


def test_no_part_of_a_key_shows_at_the_edges_of_what_was_not_kept():
    output, half = CommandOutput(Secrets(frozenset({KEY}))), 1 << 19
    output.add(b"x" * (half - 9) + KEY.encode() * 3 + b"y" * (half - 9))
    assert "1234" not in output.text(ended=True) and "7890" not in output.text(ended=True)
