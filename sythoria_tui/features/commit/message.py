"""Having the model write a commit's message, in the style of the repository."""

import asyncio
import re

from sythoria_tui.agent.agent import Agent
from sythoria_tui.context.shorten import fair_share, shortened
from sythoria_tui.context.summarizer import ask_once
from sythoria_tui.domain.entries import UserMessage
from sythoria_tui.domain.errors import ProviderError
from sythoria_tui.domain.model import Message, Request
from sythoria_tui.domain.patterns import lazy_re
from sythoria_tui.features.commit.draft import Draft, named

_SYSTEM = (
    "You write git commit messages. Follow the style of the repository's recent ones: their language, prefixes, "
    "tense and length. Add a body only if they have one or the reason is not plain. Reply with the message alone."
)
_FENCED = lazy_re(r"```\w*\n(.*)\n```", re.DOTALL)
_MOST_INPUT = 16_000  # tokens


async def write_message(agent: Agent, draft: Draft, patch: str) -> str:
    model = await agent.model()
    agent.services.spending.allow_request(model)
    budget = agent.engine.budget(model, has_tools=False)
    wishes = [entry.text for entry in agent.transcript.entries if isinstance(entry, UserMessage)][-5:]

    def prompt() -> str:
        repository = draft.repository
        words = ("log", "-10", "--no-merges", "--no-show-signature", "--format=%B---")
        recent = repository.git.run(*words).decode(errors="replace") if repository.head else "There are none yet."
        room = min(budget.input, _MOST_INPUT) - budget.cost(_SYSTEM) - 100
        parts = {
            "Recent messages": shortened(agent.clean(recent), room // 6, budget.cost),
            "What the user asked for": shortened("\n".join(wishes), room // 6, budget.cost),
            "Files": shortened(agent.clean(named(draft.entries)), room // 12, budget.cost),
        }
        room -= sum(map(budget.cost, parts.values()))
        files = re.split(r"^(?=diff --git )", agent.clean(patch), flags=re.MULTILINE)
        share = max(fair_share((len(each) // 3 for each in files), room), 50)  # so that a lock file hides no other
        diff = "".join(each if len(each) // 3 <= share else f"{each[: 3 * share]}\n[…]\n" for each in files)
        parts["The diff"] = shortened(diff, room, budget.cost)
        return "\n\n".join(f"## {title}\n{text}" for title, text in parts.items()) + "\n\nWrite the commit message."

    messages = (Message("user", await asyncio.to_thread(prompt)),)
    request = Request(
        model=model.name, system=_SYSTEM, messages=messages, max_output=budget.output, window=budget.window.tokens
    )
    text, completion = await ask_once(model, request, agent.spend)
    if not text or completion.stop != "done":
        raise ProviderError("The model wrote no whole commit message. Give one: :commit MESSAGE")
    return fenced[1] if (fenced := _FENCED.fullmatch(text)) else text
