"""What people type into the pages' forms. A field that is left blank still arrives, as ""."""

import re
from collections.abc import Mapping
from typing import Annotated

from fastapi import Depends
from pydantic import AfterValidator

from jaxdepot.protocol.errors import InvalidError, excerpt
from jaxdepot.protocol.releasing import check_staging
from jaxdepot_registry.database import Paging
from jaxdepot_registry.http.parameters import typed_text

_ROWS = 50


def whole_number(text: str, what: str) -> int:
    """Parse a form's field. Raises `InvalidError`, which names it as `what`."""
    if not re.fullmatch(r"[0-9]{1,9}", text.strip()):
        raise InvalidError(f"{what} must be a whole number, not {excerpt(text)}")
    return int(text)


def staging(fields: Mapping[str, str]) -> tuple[int, int | None]:
    """Read a promotion's `percent` and `halt_after`. Raises `InvalidError`."""
    percent = whole_number(fields.get("percent", "100"), "percent")
    limit = fields.get("halt_after", "").strip()
    halt_after = whole_number(limit, "halt-after") if limit else None
    check_staging(percent, halt_after)
    return percent, halt_after


async def _paging(cursor: str | None = None) -> Paging:
    return Paging(cursor, _ROWS)


Text = Annotated[str, AfterValidator(typed_text)]
Paged = Annotated[Paging, Depends(_paging)]
