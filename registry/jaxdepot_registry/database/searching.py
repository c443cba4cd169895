"""Filters that a person types."""

import sqlalchemy as sa


def has_value(connection: sa.Connection, column: sa.Column[str], text: str) -> bool:
    """Return whether any row has exactly this text in a column."""
    return connection.execute(sa.select(column).where(column == text).limit(1)).first() is not None


def matching(
    connection: sa.Connection, column: sa.Column[str], text: str
) -> sa.ColumnElement[bool]:
    """Return a condition for this very value if a row has it, else for a part in any case."""
    if has_value(connection, column, text):
        return column == text
    return column.icontains(text, autoescape=True)
