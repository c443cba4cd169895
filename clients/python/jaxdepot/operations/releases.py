"""Finding versions, and moving channels."""

from jaxdepot.errors import InvalidError, RegistryError
from jaxdepot.protocol.browsing import Artifact, Version
from jaxdepot.protocol.names import Reference, channel_name, program_name
from jaxdepot.protocol.releasing import Channel
from jaxdepot.remote.registry import RegistryClient


def channel_path(name: str, channel: str) -> str:
    """Return a channel's route."""
    return f"/v1/programs/{program_name(name)}/channels/{channel_name(channel)}"


def current_revision(registry: RegistryClient, path: str) -> int:
    """Return the revision that a change to a channel must quote: 0 for a new one."""
    try:
        return registry.call("GET", path, Channel).revision
    except RegistryError as error:
        if error.code == "unknown_channel":
            return 0
        raise


def find_version(registry: RegistryClient, text: str) -> Version:
    """Return the version that a reference means, or the newest for a name alone."""
    is_name = "@" not in text and "==" not in text
    reference = Reference(program_name(text)) if is_name else Reference.parse(text)
    path, number = f"/v1/programs/{reference.name}/versions", reference.version
    if reference.channel:
        channel = registry.call("GET", channel_path(reference.name, reference.channel), Channel)
        number = channel.serving or channel.version
    if number:
        return registry.call("GET", f"{path}/{number}", Version)
    for version in registry.list(path, Version, release=reference.release, limit=1):
        return version
    lacks = f"release {reference.release!r}" if reference.release else "versions"
    raise InvalidError(f"{reference.name} has no {lacks}: see `jaxdepot ls {reference.name}`")


def versions_with_same_code(registry: RegistryClient, program: str, version: int) -> list[int]:
    """Return the versions, not yanked, that share a program hash with this one."""
    own = registry.list("/v1/artifacts", Artifact, program=program, version=version)
    found = (
        registry.list("/v1/artifacts", Artifact, program=program, program_hash=program_hash)
        for program_hash in {artifact.program_hash for artifact in own}
    )
    return sorted({a.version for artifacts in found for a in artifacts if not a.yanked})
