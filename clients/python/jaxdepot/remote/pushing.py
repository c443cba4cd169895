"""The requests of a push: plan it, upload what the registry lacks, and commit."""

from collections.abc import Mapping

from jaxdepot.errors import BuildError, RegistryError
from jaxdepot.protocol import limits
from jaxdepot.protocol.manifest import Manifest, manifest_bytes
from jaxdepot.protocol.pushing import PushRequest, Receipt, UploadPlan
from jaxdepot.protocol.signing import SigningKey
from jaxdepot.remote.blobs import budget_for, upload
from jaxdepot.remote.progress import Progress
from jaxdepot.remote.registry import RegistryClient


def send(
    registry: RegistryClient,
    manifest: Manifest,
    blobs: Mapping[str, bytes | memoryview],
    key: SigningKey,
    latest: bool,
) -> Receipt:
    """Sign a manifest, and store it with its blobs."""
    text = manifest.text()
    if len(manifest_bytes(text)) > limits.MANIFEST_BYTES:
        raise BuildError(f"{manifest.name}'s manifest is over {limits.MANIFEST_BYTES:,} bytes")
    request = PushRequest(text, (key.sign(text),), latest)
    budget = budget_for(registry, 0)
    plan = registry.post("/v1/uploads", UploadPlan, request, budget)
    if any(wanted.digest not in blobs for wanted in plan.uploads):
        raise RegistryError("the registry asks for a blob that is not ours", code="bad_answer")
    size = sum(len(blobs[wanted.digest]) for wanted in plan.uploads)
    bar = Progress(f"uploading {manifest.name}", size)
    try:
        for wanted in plan.uploads:
            upload(registry, wanted, blobs[wanted.digest], bar)
    finally:
        bar.close()
    budget = budget_for(registry, sum(blob.size for blob in manifest.blobs))
    return registry.post("/v1/artifacts", Receipt, request, budget)
