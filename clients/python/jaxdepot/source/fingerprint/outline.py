"""Turning finished walks into an outline that people can compare."""

import re
from collections.abc import Iterable, Iterator

from jaxdepot.protocol import limits
from jaxdepot.protocol.documents import one_line, sha256
from jaxdepot.protocol.outline import Outline
from jaxdepot.source.fingerprint.graph import Node, Walk

_DIGEST = re.compile(r"([0-9a-f]{12})[0-9a-f]{52}")
_REFERENCE = re.compile(r"@(\d+)")
_Part = tuple[str, str]


def outline_of(code: Walk, inputs: Walk, leaves: Iterable[_Part]) -> Outline:
    """Return a label and a short value for each fact of two walks, and for each leaf."""
    return Outline(_fit(_parts(code)), _fit([*leaves, *_parts(inputs)]))


def _parts(walk: Walk) -> Iterator[_Part]:
    def name(reference: re.Match[str]) -> str:
        """Return a node's title, since its number changes with every edit before it."""
        number = int(reference[1])
        return (number < len(walk.nodes) and walk.nodes[number].title) or "…"

    for node in walk.nodes:
        for edge, token in node.facts:
            text = token if token.startswith(("'", '"')) else _REFERENCE.sub(name, token)
            label = _label(node, edge)
            if text not in ("", "…", label) and not edge.endswith(" leaves"):
                yield label, _DIGEST.sub(r"\1", text)


def _label(node: Node, edge: str) -> str:
    is_global = node.parent and edge.startswith("::") and not edge.startswith("::import ")
    if is_global:
        module = node.title.removesuffix(f".{node.value.__qualname__}")
        return f"{module}.{edge[2:]}"
    return node.label(edge)


def _fit(parts: Iterable[_Part]) -> dict[str, str]:
    """Keep what fits in a third of the limit, and a hash of the rest."""
    kept: dict[str, str] = {}
    room, rest = limits.OUTLINE_BYTES // 3, []
    for label, text in parts:
        label, text = one_line(label, 300), one_line(text, 200)
        if kept.get(label, text) != text:  # closures of one function share their labels
            label = f"{label} ({sha256(text.encode())[:6]})"
        room -= len(ascii(label)) + len(ascii(text)) + 8
        if room > 0:
            kept[label] = text
        else:
            rest.append((label, text))
    if rest:
        kept["everything else"] = sha256(ascii(rest).encode())[:12]
    return kept
