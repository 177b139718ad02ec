"""What the filter for secrets adds to a command's output: python -m tests.benchmarks.secrets_filter"""

import random
import string
import sysconfig
import time
from pathlib import Path

from sythoria_tui.domain.secrets import Secrets
from sythoria_tui.domain.text import encodable

SIZE = 1_000_000


def samples(pick, values):
    source = "".join(
        path.read_text(errors="replace") for path in sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    )
    yield "Python source", source
    yield "test log", "".join(f"tests/test_shop.py::test_case_{n} PASSED [{n % 100:3}%]\n" for n in range(30_000))
    line = '"resolved": "https://registry.example/p{0}/-/p{0}-1.0.tgz",\n"integrity": "sha512-{1}",\n'
    yield "lock file", "".join(line.format(n, "".join(pick.choices(string.ascii_letters, k=86))) for n in range(9000))
    yield "1,000 secrets in prose", "".join(f"{'größe 日本 words ' * 66}{pick.choice(values)}\n" for _ in range(1000))
    words = ["secret", "token", "password", "key", "auth", "credentials", "Bearer", "sk-", "eyJ", "://", "AKIA"]
    yield "nothing but words that call for a look", " ".join(pick.choices(words, k=200_000))


def main():
    pick = random.Random(1)
    values = ["".join(pick.choices(string.ascii_letters + string.digits, k=pick.randrange(8, 65))) for _ in range(200)]
    secrets = Secrets(values=frozenset(values))
    start = time.process_time()
    secrets.hidden("")
    print(f"first use, with the import: {(time.process_time() - start) * 1000:.1f} ms")
    for name, text in samples(pick, values):
        text, times = text[:SIZE], []
        for run in range(9):
            output = f"{run}{text}"  # the filter remembers the last one
            start = time.process_time()
            captured = secrets.hidden(output)
            shown = secrets.hidden(encodable(f"{captured}\n[exit code 0]"))  # again, as the call's result
            times.append(time.process_time() - start)
        assert not any(value in shown for value in values)
        print(f"{name}: {sorted(times)[4] * 1000:.1f} ms for {len(text):,} characters, 200 known values")


if __name__ == "__main__":
    main()
