import os
import random
import time

import pytest

from sythoria_tui.features.checkpoints import all_stores, store
from sythoria_tui.features.checkpoints.contents import Contents
from sythoria_tui.features.checkpoints.folder_state import Draft
from sythoria_tui.workspace.scanner import Scanner
from tests.support.repositories import LINES
from tests.support.snapshots import Keeper, disk_use


def noise(size, seed=0):
    return random.Random(seed).randbytes(size // 2).hex("\n", 40)


def test_versions_of_a_file_are_kept_as_deltas(user, keeper, monkeypatch):
    monkeypatch.setattr(store, "_MOST_UNTIDY", 500_000)
    user.write({"big": (original := noise(200_000))})
    for number in range(40):
        with keeper.turn("big"):
            user.write({"big": f"{number}\n{original}"})
    assert disk_use(keeper.home) < 1_500_000
    keeper.undo(40)
    assert user.read("big") == original


def test_the_oldest_turns_go_when_the_history_is_too_large(user, keeper, monkeypatch):
    monkeypatch.setattr(store, "_MOST_UNTIDY", 1)
    monkeypatch.setattr(store, "_MOST_HISTORY", 100_000)
    for number in range(8):
        with keeper.turn("big"):
            user.write({"big": noise(60_000, number)})
    kept = len(keeper.standing())
    assert 0 < kept < 8 and noise(60_000).encode() not in keeper.stored()
    keeper.undo(kept)
    assert user.read("big") == noise(60_000, 7 - kept)


def test_conversations_in_one_folder_share_its_files_and_undo_their_own_turns(user, keeper):
    user.write({"big": noise(1_000_000), "photo": (photo := random.Random(0).randbytes(900_000))})
    time.sleep(0.05)  # a file that has only just changed is always read again
    keeper.run("touch first")
    other = Keeper(user.root, "other")
    other.run("rm big photo")
    keeper.run("touch second")
    assert disk_use(all_stores.place()) < 1_900_000
    assert (keeper.changed(), other.changed()) == (["second"], ["big", "photo"])
    all_stores.remove(keeper.home)
    other.undo()
    assert (user.read("big"), (user.root / "photo").read_bytes()) == (noise(1_000_000), photo)


def test_a_draft_leaves_nothing_on_disk_and_is_not_trusted_for_a_file_saved_since(user, keeper, tmp_path):
    user.write({"other": "other"})
    (spill := tmp_path / "spill").mkdir()
    (draft := Draft()).fill(Scanner(user.root), Contents(spill), spill)
    assert not os.listdir(spill) and len(draft.files) == 2
    user.write({"notes.txt": "saved"})
    began = keeper.begin(draft=draft)
    user.write({"notes.txt": None, "other": None})
    keeper.store.end(began)
    keeper.undo()
    assert user.files() == {"notes.txt": "saved", "other": "other"}


@pytest.mark.parametrize("paths", [(), ("notes.txt",)], ids=["command", "edit"])
def test_a_change_during_which_the_process_was_killed_can_be_undone(user, keeper, paths):
    keeper.begin(*paths)
    user.write({"notes.txt": None})
    keeper.store.close()
    with open(keeper.home / "journal", "a") as journal:
        journal.write('{"record": "ma')
    after = Keeper(user.root)
    after.store.catch_up()
    after.undo()
    assert user.read("notes.txt") == LINES


def test_old_stores_are_pruned_unless_they_are_open(user, monkeypatch):
    keepers = {name: Keeper(user.root, name) for name in ("new", "newer", "old", "open")}
    for days, keeper in zip((2, 1, 40, 40), keepers.values(), strict=True):
        with keeper.turn("notes.txt"):
            pass
        for path in (keeper.home, keeper.home / "journal"):
            os.utime(path, (time.time() - days * 86_400,) * 2)
        if keeper is not keepers["open"]:
            keeper.store.close()
    all_stores.prune(all_stores.place())
    assert sorted(os.listdir(all_stores.place())) == ["new", "newer", "open"]
    monkeypatch.setattr(all_stores, "MOST_BYTES", 1.5 * next(keepers["new"].home.glob("objects/??/*")).stat().st_size)
    all_stores.prune(all_stores.place())
    assert sorted(os.listdir(all_stores.place())) == ["newer", "open"]
