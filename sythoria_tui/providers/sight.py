"""Which images a model takes, as far as its server and its refusals have shown."""

from sythoria_tui.domain.errors import ImagesUnsupported, ProviderError, Transient
from sythoria_tui.domain.model import Request
from sythoria_tui.providers.failures import Refusal, any_of, without_name

_NO_VISION = any_of(
    r"image_url is only supported|support (?:image|vision|multimodal)|not a multimodal|required for image input",
    r"(?:image|vision|multimodal)[a-z ]{0,20} not (?:supported|enabled)|unknown variant .image_url",
    r"content must be a string",
)
_OF_AN_IMAGE = any_of(r"\b(?:image|vision|multimodal|mmproj)")
_BAD_REQUEST, _OTHER_FAULTS = (400, 415, 422), (200, 404, 500)


class Sight:
    def __init__(self, model: str) -> None:
        self._model = model
        self._blind = ""  # why it gets no images at all
        self._taken: set[str] = set()  # these two hold images' keys
        self._refused: dict[str, str] = {}
        self._suspected: dict[str, dict[str, str]] = {}  # by conversation, until its next request shows the truth

    def lacks_vision(self, said: str = "") -> None:
        self._blind = f"{self._model} takes no images{f' ({said})' * bool(said)}."

    def admit(self, request: Request) -> None:
        """Raises for images that the model is known to refuse."""
        keys = request.image_keys
        if keys and self._blind:
            raise ImagesUnsupported(self._blind)
        if refused := keys & self._refused.keys():
            raise ImagesUnsupported(self._refused[min(refused)], frozenset(refused))

    def learn(self, refusal: Refusal, said: str, sent: Request) -> bool:
        if is_blind := bool(sent.image_keys and _NO_VISION.search(refusal.text)):
            self.lacks_vision(said)
        return is_blind

    def blamed(self, refusal: Refusal, error: ProviderError, said: str, sent: Request) -> ProviderError:
        """An image that a service turns down in words of its own would otherwise spoil every later request."""
        self._suspected.pop(sent.cache_key, None)
        keys, status, kind = sent.image_keys, refusal.status, type(error)
        names_one = status in _OTHER_FAULTS and _OF_AN_IMAGE.search(without_name(refusal.message, self._model))
        may_be = kind in (ProviderError, Transient) if names_one else kind is ProviderError and status in _BAD_REQUEST
        if not (keys and may_be):
            return error
        suspects, message = keys - self._taken or keys, f"{self._model} refused the request with its images ({said})."
        self._suspected[sent.cache_key] = dict.fromkeys(suspects, message)
        return ImagesUnsupported(message, suspects)

    def answered(self, sent: Request) -> None:
        """Images are to blame once the request has worked without them."""
        keys = sent.image_keys
        self._taken |= keys
        self._refused |= {key: why for key, why in self._suspected.pop(sent.cache_key, {}).items() if key not in keys}
