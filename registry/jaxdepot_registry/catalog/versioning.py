"""Decide which version a push joins, and whether its build is already there."""

from collections.abc import Iterator

import sqlalchemy as sa

from jaxdepot.protocol.manifest import Manifest, artifact_id, parse_manifest
from jaxdepot_registry.catalog.programs import ARTIFACTS
from jaxdepot_registry.catalog.rows import ArtifactRow
from jaxdepot_registry.catalog.tables import (
    artifact_blobs,
    artifacts,
    blobs,
    versioned_artifacts,
    versions,
)
from jaxdepot_registry.database import fetch_all, fetch_one
from jaxdepot_registry.errors import RefusedError


def find_existing(connection: sa.Connection, manifest: Manifest, text: str) -> ArtifactRow | None:
    """Return the row of the artifact that this push repeats, or None.

    Raises:
        RefusedError: the push's label has another program in this place.
    """
    same_text = ARTIFACTS.where(artifacts.c.id == artifact_id(text))
    if row := fetch_one(connection, same_text, ArtifactRow):
        return row
    if manifest.release is not None:
        return _existing_under_label(connection, manifest)
    same_build = ARTIFACTS.where(
        _same_key(manifest), artifacts.c.program_hash == manifest.program_hash
    )
    # A whole copy in another version must not keep a damaged one from being repaired.
    best_first = same_build.order_by(
        versions.c.yanked, ~artifacts.c.damaged, artifacts.c.version.desc()
    )
    for row in fetch_all(connection, best_first.limit(100), ArtifactRow):
        # A pin by label trusts only a manifest that carries the label, so one without it cannot
        # take the place of a damaged one that does.
        if not (row.damaged and row.release) or can_repair(connection, manifest, row):
            return row
    return None


def can_repair(connection: sa.Connection, manifest: Manifest, existing: ArtifactRow) -> bool:
    """Return whether this push has the very bytes of every damaged blob of an artifact."""
    damaged = (
        sa.select(blobs.c.digest)
        .join_from(artifact_blobs, blobs)
        .where(artifact_blobs.c.artifact == existing.serial, blobs.c.damaged)
    )
    return set(connection.execute(damaged).scalars()) <= {blob.digest for blob in manifest.blobs}


def version_to_join(connection: sa.Connection, manifest: Manifest) -> int | None:
    """Return the version that a new build belongs in, or None when it starts one."""
    query = sa.select(versions.c.number).where(versions.c.program == manifest.name)
    if manifest.release is not None:
        return connection.execute(query.where(versions.c.release == manifest.release)).scalar()
    rival = artifacts.alias("rival")
    place_is_filled = sa.exists().where(
        rival.c.program == versions.c.program,
        rival.c.version == versions.c.number,
        rival.c.signature == manifest.signature,
        rival.c.target_id == manifest.target.id,
    )
    query = query.select_from(versioned_artifacts).where(
        artifacts.c.function_hash == manifest.function_hash,
        artifacts.c.requirements_hash == manifest.requirements_hash,
        versions.c.release.is_(None),
        ~place_is_filled,  # a yanked version too, or a late runner would bring its code back
    )
    # No LIMIT: it would tempt the planner to walk all of a program's versions, newest first.
    found = connection.execute(query.add_columns(artifacts.c.program_hash)).all()
    # Where one key has stood for several programs, a native build goes with its own executable.
    same_program = [number for number, built in found if built == manifest.program_hash]
    is_native = manifest.target.runtime == "native"
    numbers: list[int] = same_program if is_native and same_program else [n for n, _ in found]
    return max(numbers, default=None)


def find_key_collisions(connection: sa.Connection, manifest: Manifest) -> list[str]:
    """Return the artifacts that the key cannot tell from this build, though their code differs."""
    query = sa.select(artifacts.c.id).where(
        _same_key(manifest), artifacts.c.program_hash != manifest.program_hash
    )
    return list(connection.execute(query.order_by(artifacts.c.serial)).scalars())


def label_warnings(connection: sa.Connection, manifest: Manifest, version: int) -> Iterator[str]:
    """Yield a warning for each oddity that only the push's release label let through."""
    if manifest.release is None:
        return
    others = ARTIFACTS.where(artifacts.c.program == manifest.name).limit(1)
    same_code = artifacts.c.program_hash == manifest.program_hash
    yanked = others.where(same_code, versions.c.yanked, artifacts.c.version != version)
    if row := fetch_one(connection, yanked, ArtifactRow):
        yield f"it is the same program as the yanked version {row.version}"
    other_code = artifacts.c.function_hash != manifest.function_hash
    mixed = others.where(other_code, artifacts.c.version == version)
    if row := fetch_one(connection, mixed, ArtifactRow):
        ours, theirs = (m.provenance.git_commit for m in (manifest, parse_manifest(row.manifest)))
        if ours and theirs and ours != theirs:
            yield (
                f"{manifest.name}=={manifest.release} now mixes the code of the commits "
                f"{theirs[:12]} and {ours[:12]}: if the label was stale, yank version {version}"
            )


def _same_key(manifest: Manifest) -> sa.ColumnElement[bool]:
    return sa.and_(
        artifacts.c.program == manifest.name,
        artifacts.c.function_hash == manifest.function_hash,
        artifacts.c.signature == manifest.signature,
        artifacts.c.target_id == manifest.target.id,
        artifacts.c.requirements_hash == manifest.requirements_hash,
    )


def _existing_under_label(connection: sa.Connection, manifest: Manifest) -> ArtifactRow | None:
    in_place = ARTIFACTS.where(
        versions.c.program == manifest.name,
        versions.c.release == manifest.release,
        artifacts.c.signature == manifest.signature,
        artifacts.c.target_id == manifest.target.id,
    )
    row = fetch_one(connection, in_place, ArtifactRow)
    if row and row.program_hash != manifest.program_hash:
        raise RefusedError(
            409,
            "release_conflict",
            f"{manifest.name}=={manifest.release} (version {row.version}) already holds another "
            f"program for these inputs on {manifest.target}: its program hash is "
            f"{row.program_hash[:12]}, and this one's is {manifest.program_hash[:12]}. "
            "A release never changes, so push under a new label",
        )
    return row
