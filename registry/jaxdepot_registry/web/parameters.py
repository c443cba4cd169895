"""What people type into the pages' forms. A field that is left blank still arrives, as ""."""

import re
from typing import Annotated

from fastapi import Depends
from pydantic import AfterValidator

from jaxdepot.protocol.errors import InvalidError, excerpt
from jaxdepot_registry.database import Paging
from jaxdepot_registry.http.parameters import typed_text

_ROWS = 50


def whole_number(text: str, what: str) -> int:
    """Parse a form's field. Raises `InvalidError`, which names it as `what`."""
    if not re.fullmatch(r"[0-9]{1,9}", text.strip()):
        raise InvalidError(f"{what} must be a whole number, not {excerpt(text)}")
    return int(text)


async def _paging(cursor: str | None = None) -> Paging:
    return Paging(cursor, _ROWS)


Text = Annotated[str, AfterValidator(typed_text)]
Paged = Annotated[Paging, Depends(_paging)]
