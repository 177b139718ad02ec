"""The client: what it can show, and the questions that we put to it."""

import logging
from typing import get_args

import acp
from acp import RequestError, schema

from sythoria_tui.acp.wire import Wire
from sythoria_tui.domain.consent import Answer, Consent, ConsentRequest, Question
from sythoria_tui.domain.text import fence_for

AUTH_REQUIRED, NOT_FOUND, INVALID, INTERNAL = -32000, -32002, -32602, -32603
_NO_ANSWER = (RequestError, ConnectionError, ValueError)  # the last is a reply that does not fit the schema
_ALLOWED = {name: Consent(name) for name in get_args(Answer)}
_log = logging.getLogger(__name__)


def text_block(text: str) -> schema.TextContentBlock:
    return schema.TextContentBlock(text=text)


def fenced(text: str) -> str:
    """Clients render Markdown, and this is to be shown as it is."""
    fence = fence_for(text)
    return f"{fence}\n{text.rstrip()}\n{fence}"


class Editor:
    def __init__(self, wire: Wire, client: acp.Client) -> None:
        self.capabilities = schema.ClientCapabilities()
        self.update, self._client = wire.update, client

    @property
    def shows_notices(self) -> bool:
        return bool(self.capabilities.session and self.capabilities.session.notices)

    @property
    def shows_compaction(self) -> bool:
        return bool(self.capabilities.session and self.capabilities.session.compaction)

    @property
    def shows_subagents(self) -> bool:
        return bool(self.capabilities.subagents)

    @property
    def shows_forms(self) -> bool:
        return bool(self.capabilities.elicitation and self.capabilities.elicitation.form)

    async def consent(self, session: str, call: schema.ToolCallUpdate, request: ConsentRequest) -> Consent:
        """Any other answer is a no. Auto is not offered: a client's key for "always" would turn it on unread."""
        options = [schema.PermissionOption(option_id="once", name="Allow once", kind="allow_once")]
        if request.grant:
            options += (
                schema.PermissionOption(option_id=answer, name=f"Allow {request.grant} {span}", kind="allow_always")
                for answer, span in (("session", "for this session"), ("always", "always in this project"))
            )
        if request.offers_registries:
            name = "Allow package registries, in this project"
            options.append(schema.PermissionOption(option_id="registries", name=name, kind="allow_always"))
        options.append(schema.PermissionOption(option_id="deny", name="Deny", kind="reject_once"))
        try:
            reply = await self._client.request_permission(session_id=session, tool_call=call, options=options)
        except _NO_ANSWER as error:
            _log.warning("A permission request got no answer: %s", error)
            return Consent("deny", "The editor gave no answer.")
        chosen = reply.outcome.option_id if isinstance(reply.outcome, schema.AllowedOutcome) else ""
        offered = any(option.option_id == chosen for option in options)
        return _ALLOWED[chosen] if offered and chosen in _ALLOWED else Consent("deny")

    async def ask(self, session: str, question: Question) -> str | None:
        fields: dict[str, object] = {}
        if question.options:
            fields["choice"] = {"title": "Choose", "type": "string", "enum": list(question.options)}
        fields["answer"] = {"type": "string", "title": "Or answer in your own words" if fields else "Answer"}
        form = schema.ElicitationSchema.model_validate({"type": "object", "properties": fields})
        mode = schema.ElicitationFormSessionMode(session_id=session, requested_schema=form)
        try:
            reply = await self._client.create_elicitation(message=question.text, mode=mode)
        except _NO_ANSWER as error:
            _log.warning("A question got no answer: %s", error)
            return None
        given = (reply.content or {}) if isinstance(reply, schema.AcceptElicitationResponse) else {}
        return ", ".join(str(part) for part in given.values() if part) or None
