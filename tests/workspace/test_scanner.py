import os
import random
import subprocess

import pytest

from sythoria_tui.workspace import scanner
from sythoria_tui.workspace.scanner import Scanner
from tests.features.checkpoints.test_restoring import scramble
from tests.support.repositories import Checkout


@pytest.fixture(params=[0, 1000], ids=["by times", "by notifications"])
def reader(request, tmp_path, monkeypatch):
    monkeypatch.setattr(scanner, "_BELIEVED", request.param)
    (tmp_path / "tree").mkdir()
    reader = Scanner(tmp_path / "tree")
    yield reader
    reader.close()


def everything(reader):
    return {prefix: dict(reader.stamps(prefix)) for prefix in reader.scan()}


@pytest.mark.parametrize("seed", range(5))
def test_after_any_changes_it_knows_what_a_new_scanner_finds(reader, seed):
    chance = random.Random(seed)
    for _ in range(30):
        scramble(reader.root, chance)
        assert everything(reader) == everything(Scanner(reader.root))


def test_folders_that_trade_places_are_read_again_at_every_depth(reader):
    Checkout(reader.root).write({"a/deep/one": "1", "b/deep/two": "2"})
    everything(reader)
    subprocess.run("mv a c; mv b a; mv c b", shell=True, cwd=reader.root, check=True)
    assert list(everything(reader)["a/deep/"]) == ["two"]
    os.truncate(reader.root / "b/deep/one", 9)
    assert everything(reader)["b/deep/"]["one"][1] == 9


def test_an_edited_ignore_file_holds_below_it(reader):
    (user := Checkout(reader.root)).write({".sythoriaignore": "a\n", "sub/b": "x"})
    assert not reader.scan()["sub/"].rules.protects("b", False)
    with open(user.root / ".sythoriaignore", "a") as file:
        file.write("b\n")
    assert reader.scan()["sub/"].rules.protects("b", False)


def test_packages_are_not_entered_unless_git_tracks_them(reader):
    user = Checkout.new(reader.root, {".gitignore": "target\n", "Cargo.toml": ""})
    user.write(dict.fromkeys(["node_modules/a/b", "env/pyvenv.cfg", "env/bin/pip", "target/x", "src/pyvenv.cfg"], ""))
    user.write({"src/mine.py": "", "docs/target/x": ""})
    assert {prefix for prefix, folder in reader.scan().items() if folder.remade} == {"env/", "env/bin/", "target/"}
    assert "node_modules/" not in reader.scan()
    user.git("add", "node_modules")
    assert not reader.scan()["node_modules/a/"].remade
