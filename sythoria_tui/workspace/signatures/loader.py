"""A project's map together with its instructions."""

import os

from msgspec import structs

from sythoria_tui.domain.progress import Progress
from sythoria_tui.workspace.setup.instructions import load_instructions
from sythoria_tui.workspace.signatures.project_context import ProjectContext
from sythoria_tui.workspace.signatures.scanner import ProjectScanner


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
