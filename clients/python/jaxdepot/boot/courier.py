"""The reporter's former name."""

from jaxdepot.boot.reporter import deliver as run

__all__ = ["run"]
