"""Program names, channel names, release labels, and references that combine them."""

import re
from dataclasses import dataclass

from jaxdepot.protocol.errors import InvalidError, excerpt

LATEST = "latest"
MAX_VERSION = 2**31 - 1

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,127}")
_LABEL = re.compile(r"[A-Za-z0-9][A-Za-z0-9._+/-]{0,127}")
_NUMBER = re.compile(r"[0-9]+")


def program_name(text: str) -> str:
    """Return the stored form of a program's name, which is lower case."""
    return _name(text, "program name")


def channel_name(text: str) -> str:
    """Return the stored form of a channel's name, which is lower case."""
    name = _name(text, "channel name")
    if _NUMBER.fullmatch(name):
        raise InvalidError(f"{name!r} is no channel name: digits alone mean a version number")
    return name


def release_label(text: str) -> str:
    """Return the stored form of a label. Case counts, as it does in a git tag."""
    if not isinstance(text, str) or not _LABEL.fullmatch(text.strip()):
        raise InvalidError(
            f"{excerpt(text)} is no release label: use up to 128 letters, digits and ._+/-, "
            "starting with a letter or digit"
        )
    return text.strip()


def version_number(text: str) -> int:
    """Parse a version number as a person typed it."""
    digits = text.strip()
    if not _NUMBER.fullmatch(digits) or len(digits) > 10 or not 1 <= int(digits) <= MAX_VERSION:
        raise InvalidError(
            f"{excerpt(text)} is no version number: versions count 1, 2, 3 …, and "
            "`jaxdepot ls NAME` shows each with its release label"
        )
    return int(digits)


def version_or_label(text: str) -> tuple[int | None, str]:
    """Return the version number that a person's text can mean, if any, and the label.

    The number counts if such a version exists. `==7` means only the label.
    """
    word = text.strip()
    label = word.removeprefix("==")
    if not _LABEL.fullmatch(label):
        raise InvalidError(
            f"{excerpt(text)} is no version number or release label: `jaxdepot ls NAME` shows both"
        )
    is_number = _NUMBER.fullmatch(word) and 1 <= int(word) <= MAX_VERSION
    return int(word) if is_number else None, label


def unknown_version(program: str, text: str) -> InvalidError:
    """Return the error for text that is neither the number nor the label of a version."""
    number, label = version_or_label(text)
    what = f"version {number}" if number else f"version number or release label {label!r}"
    return InvalidError(f"{program} has no {what}: see `jaxdepot ls {program}`")


def check_version(number: int | None) -> None:
    """Require None, or a version number within the limit."""
    if number is not None and not 1 <= number <= MAX_VERSION:
        raise InvalidError(f"a version number is from 1 to {MAX_VERSION}")


def _name(text: str, what: str) -> str:
    if not isinstance(text, str) or not _NAME.fullmatch(text.strip()):
        raise InvalidError(
            f"{excerpt(text)} is no {what}: use up to 128 letters, digits and ._-, "
            "starting with a letter or digit"
        )
    return text.strip().lower()


@dataclass(frozen=True)
class Reference:
    """A name with exactly one of a channel, a version number and a release label."""

    name: str
    channel: str | None = None
    version: int | None = None
    release: str | None = None

    @classmethod
    def parse(cls, text: str) -> "Reference":
        """Read `name@channel`, `name@7` or `name==label`."""
        if "==" in text:
            name, _, label = text.partition("==")
            return cls(program_name(name), release=release_label(label))
        if "@" in text:
            name, _, where = text.partition("@")
            if _NUMBER.fullmatch(where.strip()):
                return cls(program_name(name), version=version_number(where))
            return cls(program_name(name), channel=channel_name(where))
        name = program_name(text)
        raise InvalidError(
            f"{name!r} does not say which version: write {name}@latest or {name}@stable for a "
            f"channel, {name}@7 for a version, or {name}==2.1.0 for a release label"
        )

    def __str__(self) -> str:
        if self.release is not None:
            return f"{self.name}=={self.release}"
        return f"{self.name}@{self.channel or self.version}"
