"""Mapping a whole project."""

import asyncio
import os
from collections import Counter
from importlib.util import find_spec
from pathlib import Path

from msgspec import structs

from sythoria_tui.domain.errors import SythoriaError, UsageError, how_to_install
from sythoria_tui.domain.progress import Progress
from sythoria_tui.domain.text import one_line
from sythoria_tui.workspace.files.text import USUAL_LEGACY
from sythoria_tui.workspace.files.threads import Stop, in_thread
from sythoria_tui.workspace.files.walk import walk
from sythoria_tui.workspace.setup.instructions import load_instructions
from sythoria_tui.workspace.signatures.cache import Cache, Extract, key_of
from sythoria_tui.workspace.signatures.languages import PARSER_PACKAGES, syntax_of
from sythoria_tui.workspace.signatures.parser_process import ParserFailed, ParserProcess
from sythoria_tui.workspace.signatures.project_context import ProjectContext, Skipped
from sythoria_tui.workspace.signatures.references import with_references
from sythoria_tui.workspace.signatures.source import Skip, read_source

_Survey = dict[str, Extract | None]  # by path; None is still to be parsed


class ProjectScanner:
    def __init__(self, *, cache: bool = True, legacy_encoding: str = USUAL_LEGACY) -> None:
        """Without `cache` nothing is kept on disk, and every scan parses every file."""
        self._use_cache, self._legacy = cache, legacy_encoding

    async def scan(self, root: str | os.PathLike[str], progress: Progress | None = None) -> ProjectContext:
        """Maps the source files under a folder. To stop it, cancel its task; the files parsed by then stay cached."""
        report = progress or (lambda *_: None)
        report("Listing files", 0, 0)
        folder = await asyncio.to_thread(_folder, root)
        await asyncio.to_thread(_require_parsers)
        cache = await asyncio.to_thread(Cache, folder, self._legacy) if self._use_cache else None
        survey = await in_thread(lambda stop: _survey(folder, cache.extracts if cache else {}, stop))
        try:
            problems = await _parse_the_rest(folder, survey, self._legacy, report)
        finally:
            if cache:
                await asyncio.to_thread(cache.save, filter(None, survey.values()))
        mapped = {path: extract for path, extract in survey.items() if extract and not extract.skipped}
        skipped = Counter(extract.skipped for extract in survey.values() if extract and extract.skipped)
        files = await asyncio.to_thread(with_references, mapped)
        return ProjectContext(root=folder, files=files, skipped=Skipped(**skipped), problems=problems)


def _folder(root: str | os.PathLike[str]) -> Path:
    try:
        folder = Path(os.path.expanduser(root)).resolve(strict=True)
        os.scandir(folder).close()
    except (OSError, RuntimeError, ValueError) as error:  # the last two are a loop of links, and a NUL
        cause = error.strerror if isinstance(error, OSError) else error
        raise UsageError(f"Cannot map {root}: {cause}. Give the path of a folder that you can read.") from error
    return folder


def _require_parsers() -> None:
    if missing := next((package for package in PARSER_PACKAGES if not find_spec(package)), None):
        raise SythoriaError(f"The signature map needs {missing}; {how_to_install('map')}")


def _survey(folder: Path, known: dict[str, Extract], stop: Stop) -> _Survey:
    survey: _Survey = {}
    for path in stop.guard(walk(folder)):
        if syntax := syntax_of(path):
            try:
                survey[path] = known.get(key_of(read_source(folder / path), syntax))
            except Skip as skip:
                survey[path] = Extract(skipped=skip.reason)
    return survey


async def _parse_the_rest(folder: Path, survey: _Survey, legacy: str, report: Progress) -> tuple[str, ...]:
    """Fills in the survey, and returns the problems."""
    waiting = [path for path, extract in survey.items() if not extract]
    parser, problems = ParserProcess((folder / path for path in waiting), legacy), []
    try:
        for done, path in enumerate(waiting, len(survey) - len(waiting)):
            report("Mapping files", done, len(survey))
            try:
                survey[path] = await parser.next_extract()
            except ParserFailed as failure:
                survey[path] = Extract(skipped="unreadable")
                problems.append(f"{one_line(path, 200)} is not in the map: {failure}. List it in .sythoriaignore.")
    finally:
        await parser.stop()
    report("Mapping files", len(survey), len(survey))
    return tuple(problems)


class ProjectContextLoader:
    def __init__(self, scanner: ProjectScanner | None = None) -> None:
        self._scanner = scanner or ProjectScanner()

    async def load(self, root: str | os.PathLike[str], progress: Progress | None = None) -> ProjectContext:
        """The scan, with the instructions that a conversation in that folder would get."""
        context = await self._scanner.scan(root, progress)
        instructions = await load_instructions(context.root)
        return structs.replace(
            context, instructions=tuple(instructions.files), problems=(*context.problems, *instructions.problems)
        )
