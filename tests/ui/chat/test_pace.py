import pytest

from sythoria_tui.ui.chat.canvas import frame_delay, frame_interval


def frames_while_typing(gap, seconds=3):
    """How long after a key, and after the frame before it, each frame of an endless stream is drawn."""
    now = drawn = 0
    while now < seconds:
        now += frame_interval(0.001)
        while wait := frame_delay(now % gap, now - drawn):
            now += max(wait, 0.001)
        yield now % gap, now - drawn
        drawn = now


@pytest.mark.parametrize("gap", [0.09, 0.17, 0.28])
def test_frames_keep_clear_of_a_typists_next_key(gap):
    assert all(gap - since_key >= 0.03 and pause < 0.35 for since_key, pause in frames_while_typing(gap))


def test_a_key_that_is_held_down_does_not_freeze_the_stream():
    assert max(pause for _, pause in frames_while_typing(0.02)) < 0.6


def test_costly_frames_come_less_often_but_still_come():
    assert frame_interval(0.001) < frame_interval(0.01) < frame_interval(10) <= 0.25
