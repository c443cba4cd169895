"""A push: `POST /v1/uploads`, a PUT for each missing blob, then `POST /v1/artifacts`.

Both requests carry the same `PushRequest`. `POST /v1/artifacts/{id}/signatures` takes one more
`Signature` and answers with the `Offer`.
"""

from dataclasses import dataclass, field

from jaxdepot.protocol import limits
from jaxdepot.protocol.errors import InvalidError
from jaxdepot.protocol.resolving import Offer
from jaxdepot.protocol.signing import Signature


@dataclass(frozen=True)
class PushRequest:
    """A signed manifest."""

    manifest: str
    signatures: tuple[Signature, ...]
    latest: bool = True  # whether to move the `latest` channel

    def __post_init__(self) -> None:
        if not 1 <= len(self.signatures) <= limits.SIGNATURES:
            raise InvalidError(f"a push carries from 1 to {limits.SIGNATURES} signatures")


@dataclass(frozen=True)
class Upload:
    """A blob to send: to `url` with `headers`, or else to PUT /v1/blobs/{digest}."""

    digest: str
    url: str | None = field(default=None, repr=False)
    headers: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class UploadPlan:
    """The blobs that the registry lacks."""

    uploads: tuple[Upload, ...]  # empty when the registry already holds this build


@dataclass(frozen=True)
class Receipt:
    """The outcome of a push."""

    # For a build that was already held, the manifest is the first push's: two compiles of one
    # program need not give the same bytes.
    stored: Offer
    created: bool  # False when the build was already held
    repaired: bool = False  # True when this push made a damaged artifact whole
    yanked: bool = False  # the version that it joined is withdrawn
    gap: tuple[str, ...] = ()  # artifacts with this key, target and requirements but other code
    warnings: tuple[str, ...] = ()  # for whoever pushed, one line each
