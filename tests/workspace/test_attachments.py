import os
import unicodedata

import pytest

from sythoria_tui.domain.secrets import Secrets
from sythoria_tui.workspace.attaching.attachments import attach
from sythoria_tui.workspace.files.whole import digest
from tests.support.toolbox import Toolbox


@pytest.fixture
def box(tmp_path):
    box = Toolbox(tmp_path / "project", secrets=Secrets(frozenset({"sk-1234567890"})))
    box.put(".gitignore", "*.log\n")
    for name in ("app.py", "Makefile", "my notes.txt", "src/a.py", "src/x.log", "src/.env", "src/[id]/b.py"):
        box.put(name, f"text of {name}\n")
    return box


@pytest.mark.parametrize(
    ("text", "paths"),
    [
        ("Explain @app.py please.", ["app.py"]),
        ("@app.py? And (@Makefile), or @app.py...", ["app.py", "Makefile"]),
        ("@app.py's bug is in @src/a.py.", ["app.py", "src/a.py"]),
        ("@app.py,@Makefile", ["app.py", "Makefile"]),
        ("请看@app.py的内容。", ["app.py"]),
        ('See @"my notes.txt".', ["my notes.txt"]),
        ("See @“my notes.txt”", ["my notes.txt"]),
        (r"See @my\ notes.txt now", ["my notes.txt"]),
        ("See '@app.py' and **@Makefile**", ["app.py", "Makefile"]),
        ("@APP.PY @./app.py", ["app.py"]),
        ("See @src/.", ["src/a.py", "src/[id]/b.py"]),
        ("@src", ["src/a.py", "src/[id]/b.py"]),
        ("@*.py", ["app.py"]),
        ("@src/**/*.py!", ["src/a.py", "src/[id]/b.py"]),
        ("@{app.py,Makefile}", ["Makefile", "app.py"]),
        ("@src/[id]/b.py", ["src/[id]/b.py"]),
        ("@src/x.log @src/.env", ["src/x.log", "src/.env"]),
        ("```\ncode\n```\n@app.py", ["app.py"]),
    ],
)
async def test_mentions_attach_their_files(box, text, paths):
    attached = await attach(text, box.context)
    assert [(each.path, each.text) for each in attached.attachments] == [(path, f"text of {path}\n") for path in paths]
    assert attached.problems == ()
    assert box.context.seen == {box.root / path: digest(f"text of {path}\n".encode()) for path in paths}
    assert box.context.attached == set(box.context.seen)


@pytest.mark.parametrize(
    "text",
    [
        "Use @dataclass, @pytest.fixture, @app.get('/x') and @pytest.mark.skip.",
        "Mail me@app.py or josé@example.com, and ask @sam.",
        "@@ -1,2 +1,2 @@ and a @ b and @Src",
        "Type `@app.py`:\n```\n@app.py\n```",
        "import Button from '@/components/Button', '@src/' or '@types/*'",
        " * @param {string} x @/ @~ @{upstream}",
    ],
)
async def test_other_words_with_an_at_sign_stay_text(box, text):
    attached = await attach(text, box.context)
    assert (attached.attachments, attached.problems) == ((), ())


@pytest.mark.parametrize(
    ("mention", "cause"),
    [
        ("@gone.py", "@gone.py matches no file"),
        ("@gone/", "@gone/ matches no file"),
        ('@"no such"', "matches no file"),
        ("@*.rs", "matches no file"),
        ("@shot.png", "Cannot read the image shot.png: It is damaged"),
        ("@data.bin", "binary"),
        ("@huge.txt", "4 MiB"),
        ("@pipe", "not a regular file"),
        ("@link.txt", "links to src/.env"),
        ("@keys/", "private key"),
        ("@../", "outside the project"),
    ],
)
async def test_a_miss_is_reported_and_the_rest_is_attached(box, mention, cause):
    box.put("shot.png", b"\x89PNG\0")
    box.put("data.bin", b"\0\1")
    box.put("keys/deploy", "-----BEGIN RSA PRIVATE KEY-----\n")
    os.truncate(box.put("huge.txt"), 1 << 30)
    os.mkfifo(box.root / "pipe")
    (box.root / "link.txt").symlink_to("src/.env")
    attached = await attach(f"{mention} @app.py", box.context)
    [problem] = attached.problems
    assert cause in problem
    assert box.context.attached == {box.root / "app.py"}


async def test_a_message_takes_twenty_files(box):
    for number in range(25):
        box.put(f"many/{number}.txt", "x")
    attached = await attach("@many/ @app.py", box.context)
    assert len(attached.attachments) == 20
    assert "5 files left out" in attached.problems[0] and "app.py was left out" in attached.problems[1]


async def test_a_file_attaches_the_same_however_it_was_saved(box):
    box.put(unicodedata.normalize("NFD", "Résumé.txt"), "é\r\n".encode("utf-16"))
    assert [each.text for each in (await attach("@résumé.txt", box.context)).attachments] == ["é\n"]


async def test_a_provider_key_is_taken_out(box):
    box.put(".env", "KEY=sk-1234567890")
    assert (await attach("@.env", box.context)).attachments[0].text == "KEY=[key removed]"


async def test_a_flood_of_mentions_gets_a_short_answer(box):
    attached = await attach(" ".join(f"@{number}.py" for number in range(50_000)), box.context)
    assert len(attached.problems) == 11


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("See @n.txt:2-3, please", [("n.txt:2-3", "two\nthree")]),
        ("(@n.txt#L2-3)", [("n.txt:2-3", "two\nthree")]),
        ("@n.txt#L2-L3.", [("n.txt:2-3", "two\nthree")]),
        ("@n.txt:3:17", [("n.txt:3", "three")]),
        ("@n.txt:3-99", [("n.txt:3-4", "three\nfour")]),
        ('@"n.txt":1 @"n.txt:4" @n.txt:1', [("n.txt:1", "one"), ("n.txt:4", "four")]),
        ("@odd:1", [("odd:1", "a\nb\n")]),
    ],
)
async def test_a_mention_attaches_only_the_lines_that_it_names(box, text, expected):
    (box.root / "n.txt").write_bytes(b"\xef\xbb\xbfone\r\ntwo\r\nthree\r\nfour")
    box.put("odd:1", "a\nb\n")
    attached = await attach(text, box.context)
    assert ([(file.name, file.text) for file in attached.attachments], attached.problems) == (expected, ())


@pytest.mark.parametrize("mention", ["@app.py:2-3", "@app.py:0", "@app.py:9-1", "@src:1-2"])
async def test_lines_that_are_not_there_are_reported(box, mention):
    attached = await attach(mention, box.context)
    assert not attached.attachments and "was not attached" in attached.problems[0]
