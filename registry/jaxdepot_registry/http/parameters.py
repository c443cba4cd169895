"""Path and query parameters, checked and made canonical before a route sees them."""

from typing import Annotated

from fastapi import Depends, Path, Query
from pydantic import AfterValidator

from jaxdepot.protocol.browsing import MAX_PAGE_SIZE, PAGE_SIZE
from jaxdepot.protocol.documents import check_digest, check_text
from jaxdepot.protocol.names import MAX_VERSION, channel_name, program_name
from jaxdepot_registry.database import Paging


def typed_text(text: str) -> str:
    """Return a word or a line that a person typed into a filter or a form."""
    check_text(text.strip(), "a field", 128)
    return text.strip()


def digest(text: str) -> str:
    """Return the stored form of a SHA-256 that a person typed."""
    value = text.strip().lower()
    check_digest(value, "a hash")
    return value


async def _paging(
    cursor: Annotated[str | None, Query(description="The `next` of the previous page.")] = None,
    limit: Annotated[int, Query(ge=1, le=MAX_PAGE_SIZE)] = PAGE_SIZE,
) -> Paging:
    return Paging(cursor, limit)


Paged = Annotated[Paging, Depends(_paging)]
ProgramName = Annotated[str, Path(examples=["ilqr"]), AfterValidator(program_name)]
ProgramFilter = Annotated[Annotated[str, AfterValidator(program_name)] | None, Query()]
ChannelName = Annotated[str, Path(examples=["stable"]), AfterValidator(channel_name)]
VersionNumber = Annotated[int, Path(ge=1, le=MAX_VERSION, examples=[7])]
Digest = Annotated[str, Path(description="A SHA-256, in hex."), AfterValidator(digest)]
