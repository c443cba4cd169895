"""Whether a version would give a channel's robots results of another shape than they get now."""

import functools
from collections import Counter
from collections.abc import Sequence

import sqlalchemy as sa

from jaxdepot.protocol.compression import decompress
from jaxdepot.protocol.documents import one_line, sha256
from jaxdepot.protocol.errors import InvalidError
from jaxdepot.protocol.limits import MIB
from jaxdepot.protocol.manifest import Blob, Manifest, parse_manifest
from jaxdepot.protocol.result_types import first_difference, result_types
from jaxdepot.protocol.target import Target, trace_distance, why_unfit_by_name
from jaxdepot.protocol.wording import count_robots
from jaxdepot_registry.catalog.rows import ChannelRow
from jaxdepot_registry.catalog.tables import artifacts
from jaxdepot_registry.errors import UnavailableError
from jaxdepot_registry.fleet.coverage import demands
from jaxdepot_registry.fleet.tables import robots
from jaxdepot_registry.storage.store import BlobStore, blob_key

_INTERFACE_BYTES = 16 * MIB
_SHOWN = 4


def changed_results(
    connection: sa.Connection, store: BlobStore, channel: ChannelRow, version: int
) -> list[str]:
    """Say how a version's results differ from the channel's, for the inputs that its robots use."""
    program = channel.program
    staged = None if channel.yanked else channel.rollout_version
    current = {channel.serving or channel.version, staged or version} - {version}
    groups = demands(connection, (robots.c.program == program) & (robots.c.channel == channel.name))
    builds = functools.cache(functools.partial(_builds, connection, program))
    compare = functools.cache(functools.partial(_compare, store))
    changed: Counter[tuple[int, str, str]] = Counter()
    for number in sorted(current):
        for group in groups:
            for signature in group.signatures or builds(number):
                old, new = (builds(n).get(signature) for n in (number, version))
                if old and new:  # a missing build has a warning of its own
                    pair = _nearest(old, group.target), _nearest(new, group.target)
                    if difference := compare(pair[0].interface, pair[1].interface):
                        changed[number, pair[0].inputs, difference] += group.robots
    return [
        f"{program}@{version} may give {count_robots(count)} on {channel.name} results of another "
        f"shape than version {number} does, for {one_line(inputs, 120) or 'no arguments'}: "
        f"{one_line(difference, 200)}"
        for (number, inputs, difference), count in changed.most_common(_SHOWN)
    ]


def _builds(connection: sa.Connection, program: str, version: int) -> dict[str, list[Manifest]]:
    """Return a version's manifests, by input signature."""
    query = sa.select(artifacts.c.manifest).where(
        artifacts.c.program == program, artifacts.c.version == version
    )
    found: dict[str, list[Manifest]] = {}
    for manifest in map(parse_manifest, connection.scalars(query.order_by(artifacts.c.serial))):
        found.setdefault(manifest.signature, []).append(manifest)
    return found


def _nearest(builds: Sequence[Manifest], machine: Target) -> Manifest:
    """Return the build that a machine would load, since settings such as x64 change results."""
    return min(
        builds,
        key=lambda build: (
            why_unfit_by_name(build.target, machine) is not None,
            trace_distance(build.target, machine),
        ),
    )


def _compare(store: BlobStore, old: Blob, new: Blob) -> str | None:
    if old.digest == new.digest:
        return None
    try:
        return first_difference(*(result_types(_read(store, blob)) for blob in (old, new)))
    except (InvalidError, UnavailableError) as error:
        return f"they could not be compared, since {error}"


def _read(store: BlobStore, blob: Blob) -> bytes:
    if max(blob.size, blob.unpacked or 0) > _INTERFACE_BYTES:
        raise InvalidError(f"an interface has more than {_INTERFACE_BYTES:,} bytes")
    data = b"".join(store.read(blob_key(blob.digest), range(blob.size)) or ())
    if sha256(data) != blob.digest:
        raise InvalidError("an interface is missing or damaged")
    return decompress(blob, data)
