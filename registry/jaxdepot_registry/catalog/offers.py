"""An artifact's row, as robots and CI get it."""

import functools

import msgspec

from jaxdepot.protocol.resolving import Offer
from jaxdepot.protocol.signing import Signature
from jaxdepot.protocol.target import Target
from jaxdepot_registry.catalog.rows import ArtifactRow, CandidateRow
from jaxdepot_registry.storage.store import BlobStore, blob_key


def offer_from(row: ArtifactRow | CandidateRow, store: BlobStore | None = None) -> Offer:
    """Return an artifact's offer. With a `store`, it has whatever presigned URLs that gives."""
    digests = row.digests.split() if store else ()
    urls = {d: url for d in digests if store and (url := store.download_url(blob_key(d)))}
    return Offer(row.version, row.manifest, parse_signatures(row.signatures), urls)


# A whole fleet asks for the same few artifacts, and decoding checks every field again.
@functools.lru_cache(maxsize=4096)
def parse_signatures(text: str) -> tuple[Signature, ...]:
    """Decode a `signatures` column."""
    return msgspec.json.decode(text, type=tuple[Signature, ...])


@functools.lru_cache(maxsize=1024)
def parse_target(text: str) -> Target:
    """Decode a `target` column."""
    return msgspec.json.decode(text, type=Target)
