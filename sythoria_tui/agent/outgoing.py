"""The last step of a request: it gets its effort and its images' data, and goes on without what the model refuses."""

from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing

from msgspec import Struct
from msgspec.structs import replace

from sythoria_tui.context.image_store import image_data
from sythoria_tui.domain.errors import EffortUnsupported, ImagesUnsupported, ProviderError, TemperatureUnsupported
from sythoria_tui.domain.model import Chunk, Image, Message, ReadyModel, Request, Retrying, Window
from sythoria_tui.domain.store import Store
from sythoria_tui.domain.text import counted

# The tightest limits on one request: Anthropic's 100 images, and Gemini's 20 MB once encoded.
_MOST_IMAGES, _MOST_IMAGE_BYTES = 100, 12 << 20


def for_agent(model: ReadyModel, store: Store, root: str, remark_once: Callable[[str], Awaitable[None]]) -> ReadyModel:
    return replace(model, provider=_Outgoing(model, store, root, remark_once))


class _Outgoing(Struct, frozen=True):
    model: ReadyModel
    store: Store
    root: str
    remark_once: Callable[[str], Awaitable[None]]

    async def window(self, model: str) -> Window | None:
        return await self.model.provider.window(model)

    async def stream(self, request: Request) -> AsyncGenerator[Chunk, None]:
        """A provider remembers what was refused, so only the first refusal costs a request."""
        request = replace(request, effort=self.model.effort, temperature=self.model.temperature)
        refusals: dict[type[ProviderError], ProviderError] = {}  # the first of each kind
        efforts = {request.effort}
        while True:
            images = request.image_keys
            try:
                if images and not self.model.takes_images:
                    raise ImagesUnsupported(f"{self.model.name or 'This model'} takes no images.")
                sent = await self._with_data(request) if images else request
                async with aclosing(self.model.provider.stream(sent)) as chunks:
                    async for chunk in chunks:
                        while refusals and not isinstance(chunk, Retrying):  # only now is it known what works
                            await self.remark_once(_news(refusals.popitem()[1], request))
                        yield chunk
                return
            except (ImagesUnsupported, EffortUnsupported, TemperatureUnsupported) as refusal:
                refusals.setdefault(type(refusal), refusal)
                if isinstance(refusal, ImagesUnsupported) and images:
                    request = _without(request, refusal.keys & images)
                elif isinstance(refusal, EffortUnsupported) and request.effort:
                    request = replace(request, effort=None if refusal.instead in efforts else refusal.instead)
                    efforts.add(request.effort)
                elif isinstance(refusal, TemperatureUnsupported) and request.temperature is not None:
                    request = replace(request, temperature=None)
                else:
                    raise

    async def _with_data(self, request: Request) -> Request:
        """Where there are too many, the newest are sent."""
        messages: list[Message] = []
        count, size = 0, 0
        for message in reversed(request.messages):
            images: list[Image] = []
            for image in message.images:
                has_room = count < _MOST_IMAGES and size < _MOST_IMAGE_BYTES
                if has_room and (data := await image_data(self.store, self.root, image.key)):
                    images.append(replace(image, data=data))
                    count, size = count + 1, size + len(data)
            messages.append(_keeping(message, tuple(images), "there is no room, or it is no longer stored"))
        return replace(request, messages=tuple(reversed(messages)))


def _news(refusal: ProviderError, request: Request) -> str:
    if isinstance(refusal, EffortUnsupported):
        return f"{refusal} Going on with {request.effort or 'its default'}; :effort sets another."
    if isinstance(refusal, ImagesUnsupported):
        return f"{refusal} It is told what it missed; :model chooses one that can see."
    return f"{refusal} Going on with its default."


def _without(request: Request, keys: frozenset[str]) -> Request:
    """Without the images that have these keys, or without any."""
    why = "the service refused it" if keys else "this model cannot see images"
    kept = (_keeping(m, tuple(i for i in m.images if keys and i.key not in keys), why) for m in request.messages)
    return replace(request, messages=tuple(kept))


def _keeping(message: Message, images: tuple[Image, ...], why: str) -> Message:
    if not message.images:
        return message
    missed = len(message.images) - len(images)
    note = f"\n[{counted(missed, 'image')} not shown: {why}.]" if missed else ""
    return replace(message, text=message.text + note, images=images)
