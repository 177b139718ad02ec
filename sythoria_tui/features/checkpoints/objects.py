"""The contents of files, in a git repository of our own that has no commits, no index and none of the user's settings.

Single blobs are written and read here, in git's format, which costs no process and works without git. Git indexes
the packs and finds the deltas. Large and binary files would gain little from either, so they are kept as plain copies.
"""

import hashlib
import io
import os
import shutil
import struct
import tempfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import IO

from sythoria_tui.workspace.files.threads import current_stop
from sythoria_tui.workspace.git.runner import Git
from sythoria_tui.workspace.merging.jobs import WorkspaceError
from sythoria_tui.workspace.merging.scratch import delete

CHUNK = 1 << 20
Put = Callable[[str, IO[bytes], int], None]  # a blob's name, its content and its size
_SETTINGS = ("core.protectNTFS=false", "core.protectHFS=false", "pack.threads=1", "pack.windowMemory=256m")
_FIRST_FILES = {
    "info/attributes": "* -text -filter -ident -working-tree-encoding !diff\n",  # so every byte stays as it is
    "HEAD": "ref: refs/heads/none\n",
}
_BLOB = 3  # its type in a pack
_DISK_BLOCK = 4096
LARGEST_PACKED, _LARGEST_PACKED_BINARY = 4 << 20, 32 << 10


def chunks(source: IO[bytes]) -> Iterator[bytes]:
    source.seek(0)
    return iter(partial(source.read, CHUNK), b"")


def blob_name(source: IO[bytes], size: int) -> str:
    found = hashlib.sha1(b"blob %d\0" % size, usedforsecurity=False)
    for chunk in chunks(source):
        found.update(chunk)
    return found.hexdigest()


def is_plain(source: IO[bytes], size: int) -> bool:
    source.seek(0)
    return size > LARGEST_PACKED or (size > _LARGEST_PACKED_BINARY and b"\0" in source.read(1 << 13))


class Pack:
    """Many blobs at once. Until it is added to a store it is a file with no name, which dies with the process."""

    def __init__(self, folder: Path | None) -> None:
        self.blobs: set[str] = set()
        self.file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115 (its owner closes it)
        self.file.write(bytes(12))

    def put(self, blob: str, source: IO[bytes], size: int) -> None:
        if blob not in self.blobs:
            header, size = [_BLOB << 4 | size & 0xF], size >> 4
            while size:
                header[-1] |= 0x80
                header.append(size & 0x7F)
                size >>= 7
            self.file.write(bytes(header))
            _deflate(b"", source, self.file)
            self.blobs.add(blob)

    def sealed(self) -> IO[bytes]:
        self.file.seek(0)
        self.file.write(struct.pack(">4sII", b"PACK", 2, len(self.blobs)))
        self.file.seek(0)
        self.file.write(hashlib.file_digest(self.file, "sha1").digest())
        self.file.flush()
        os.lseek(self.file.fileno(), 0, os.SEEK_SET)
        return self.file


class Objects:
    def __init__(self, home: Path) -> None:
        self.packs = home / "objects" / "pack"
        self.plain = home / "objects" / "plain"
        self.git = Git(home, home, settings=_SETTINGS, ours=True)
        if not (home / "HEAD").exists():
            for folder in (self.packs, home / "refs", home / "info"):
                folder.mkdir(parents=True, exist_ok=True)
            for name, text in _FIRST_FILES.items():
                (home / "first").write_bytes(text.encode())
                (home / "first").replace(home / name)
        self.untidy = sum(_on_disk(path.stat().st_size) for path in self._loose())  # bytes not yet made into deltas

    def put(self, blob: str, source: IO[bytes], size: int) -> None:
        place = self.plain / blob if (as_it_is := is_plain(source, size)) else self._place(blob)
        if place.exists() and place.stat().st_size >= (size if as_it_is else 1):  # a power cut may leave it empty
            return
        place.parent.mkdir(exist_ok=True)
        partly = place.parent.with_name("partly-written")
        try:
            with open(partly, "wb") as file:
                file.writelines(chunks(source)) if as_it_is else _deflate(b"blob %d\0" % size, source, file)
                self.untidy += _on_disk(file.tell())
            partly.replace(place)
        finally:
            partly.unlink(missing_ok=True)

    def add(self, pack: Pack) -> str:
        """Returns the name that it is kept under."""
        try:
            said = self.git.run("index-pack", "--stdin", data=pack.sealed())
        finally:
            for partly in self.packs.glob("tmp_*"):
                partly.unlink()
        self.untidy += os.fstat(pack.file.fileno()).st_size
        return f"pack-{said.split()[1].decode()}"

    def export(self, blobs: Iterable[str], folder: Path) -> None:
        """Writes each into the folder, under its name, unless it is there."""
        packed = {}
        for blob in current_stop().guard(set(blobs).difference(os.listdir(folder))):
            if (self.plain / blob).exists():
                shutil.copyfile(self.plain / blob, folder / blob)
                with open(folder / blob, "rb") as copy:
                    _verify(blob_name(copy, os.fstat(copy.fileno()).st_size), self.plain / blob, blob)
            elif self._place(blob).exists():
                with open(folder / blob, "wb") as file:
                    _inflate(self._place(blob), file, blob)
            else:
                packed[blob] = (0o100644, blob)
        if packed:
            self._index(packed, folder / "index").run("checkout-index", "--all", f"--prefix={folder.as_posix()}/")

    def read(self, blobs: Iterable[str], largest: int, room: int) -> dict[str, bytes]:
        """Those of up to `largest` bytes, for as long as there is room."""
        found, packed = {}, []
        for blob in current_stop().guard(dict.fromkeys(blobs)):
            if (plain := self.plain / blob).exists():
                if plain.stat().st_size <= min(largest, room):
                    found[blob] = plain.read_bytes()
            elif not self._place(blob).exists():
                packed.append(blob)
            elif room > 0:
                _inflate(self._place(blob), content := io.BytesIO(), blob)
                found[blob] = content.getvalue()
            room -= len(found.get(blob, b""))
        wanted = []
        for line in self._ask("--batch-check", packed).getvalue().decode().splitlines():
            blob, *_, size = line.split()
            if size.isdecimal() and int(size) <= min(largest, room):
                wanted.append(blob)
                room -= int(size)
        contents = self._ask("--batch", wanted)
        for blob in wanted:
            found[blob] = contents.read(int(contents.readline().split()[2]) + 1)[:-1]
        return found

    def _ask(self, option: str, blobs: list[str]) -> io.BytesIO:
        return io.BytesIO(
            self.git.run("cat-file", "--buffer", option, data="\n".join(blobs).encode()) if blobs else b""
        )

    def tidy(self, wanted: Mapping[str, str], whole: Iterable[str]) -> None:
        """Packs the wanted blobs, each with a path that tells which are alike, and drops all others.

        The packs named in `whole` stay as they are.
        """
        whole, plain = set(whole), self.plain_blobs()
        listed = "".join(f"{blob} {path!a}\n" for blob, path in wanted.items() if blob not in plain).encode()
        base = str(self.packs / "pack")
        options = [f"--keep-pack={name}.pack" for name in whole]
        try:
            said = self.git.run("pack-objects", "--quiet", "--depth=500", *options, base, data=listed)
            whole |= {f"pack-{name}" for name in said.decode().split()}
        finally:
            for partly in self.packs.glob("tmp_*"):
                delete(partly)
        for path in (*sorted(self.packs.iterdir()), *self._loose()):  # an index goes before its pack
            if path.stem not in whole:
                delete(path)
        for blob in plain - wanted.keys():
            (self.plain / blob).unlink()
        self.untidy = 0

    def plain_blobs(self) -> set[str]:
        return set(os.listdir(self.plain)) if self.plain.exists() else set()

    def size(self, without: Iterable[str]) -> int:
        """Of all but these packs and blobs."""
        names, paths = set(without), (*self.packs.iterdir(), *self.plain.glob("*"))
        return sum(path.stat().st_size for path in paths if path.stem not in names)

    def _index(self, entries: Mapping[str, tuple[int, str]], index: Path) -> Git:
        git = self.git.using(index)
        lines = (b"%o %b\t%b\0" % (mode, blob.encode(), os.fsencode(path)) for path, (mode, blob) in entries.items())
        git.run("update-index", "-z", "--index-info", data=b"".join(lines))
        return git

    def _place(self, blob: str) -> Path:
        return self.packs.with_name(blob[:2]) / blob[2:]

    def _loose(self) -> list[Path]:
        return list(self.packs.parent.glob("??/*"))


def _on_disk(size: int) -> int:
    return max(size, _DISK_BLOCK)


def _deflate(header: bytes, source: IO[bytes], target: IO[bytes]) -> None:
    packer = zlib.compressobj(1, memLevel=5)  # setting up a larger state costs more than a small file does
    target.write(packer.compress(header))
    for chunk in chunks(source):
        target.write(packer.compress(chunk))
    target.write(packer.flush())


def _inflate(source: Path, file: IO[bytes], blob: str) -> None:
    unpacker, found = zlib.decompressobj(), hashlib.sha1(usedforsecurity=False)
    with open(source, "rb") as packed:
        try:
            for number, chunk in enumerate(iter(partial(packed.read, 1 << 14), b"")):
                found.update(data := unpacker.decompress(chunk))
                file.write(data if number else data.partition(b"\0")[2])
        except zlib.error:
            found.update(b"damaged")
    _verify(found.hexdigest(), source, blob)


def _verify(found: str, source: Path, blob: str) -> None:
    if found != blob:
        raise WorkspaceError(f"A snapshot is damaged ({source}), so nothing was changed.")
