"""Signing a build, and sending it to the registry."""

import dataclasses

from jaxdepot.operations.signing import cosign
from jaxdepot.protocol.documents import one_line
from jaxdepot.protocol.manifest import Manifest, artifact_id, parse_manifest
from jaxdepot.protocol.names import release_label
from jaxdepot.publish.build import Build
from jaxdepot.publish.provenance import provenance
from jaxdepot.publish.verify import lookup_key
from jaxdepot.remote.pushing import send
from jaxdepot.remote.registry import RegistryClient
from jaxdepot.results import Pushed
from jaxdepot.settings import Settings


class Publisher:
    """Signs and uploads builds. It checks its settings at once, so a mistake costs no compile."""

    def __init__(
        self,
        settings: Settings,
        release: str | None = None,
        latest: bool = True,
        specs: tuple[str, ...] = (),
    ) -> None:
        lookup_key.refuse_nested_push()
        self._registry = RegistryClient(settings)
        self._key = settings.read_signing_key()
        self._trusted = {*settings.trusted_keys, self._key.public}
        self._release = None if release is None else release_label(release)
        self._latest = latest
        self._specs = specs

    def publish(self, built: Build, native: Build | None = None) -> Pushed:
        """Sign and upload a build, and perhaps its native one, and say what there is to say."""
        if native is None:
            return self._publish(built, self._latest)
        pushed, beside = self._publish(built, False), self._publish(native, False)
        if self._latest:  # only now, so that no robot finds one without the other
            send(self._registry, self._manifest(built), built.bundle.blobs, self._key, True)
        warnings = [warning for warning in beside.warnings if warning not in pushed.warnings]
        if beside.version != pushed.version:
            warnings.append(
                f"its native build is in version {beside.version}, and its executable in "
                f"{pushed.version}. Push with --release to keep them together."
            )
        advice = tuple(text for text in beside.advice if text not in pushed.advice)
        beside = dataclasses.replace(beside, warnings=tuple(warnings), advice=advice)
        return dataclasses.replace(pushed, native=beside)

    def _manifest(self, built: Build) -> Manifest:
        origin = dataclasses.replace(provenance(self._specs), unchecked=not built.was_run)
        return built.bundle.changed(release=self._release, provenance=origin).manifest

    def _publish(self, built: Build, latest: bool) -> Pushed:
        manifest = self._manifest(built)
        receipt = send(self._registry, manifest, built.bundle.blobs, self._key, latest)
        warnings = [
            f"by function, robots must trace it, since {reason}" for reason in built.needs_trace
        ]
        if receipt.gap:
            warnings.append(
                f"its key is also that of different code, in artifact {receipt.gap[0][:12]}, so "
                "something outside the function hash shapes the trace. Robots must trace both."
            )
        warnings += [one_line(warning, 500) for warning in receipt.warnings]
        warnings += built.warnings
        if built.own_examples not in (None, parse_manifest(receipt.stored.manifest).examples):
            warnings.append(
                f"its example values were not stored: version {receipt.stored.version} has this "
                "build already, and keeps the examples that it has. To ship new weights, close "
                "over them, or push with a new --release."
            )
        if receipt.yanked:
            warnings.append(f"version {receipt.stored.version} is yanked, so robots do not load it")
        if why := cosign(self._registry, receipt.stored, self._key, self._trusted):
            warnings.append(why)
        return Pushed(
            name=manifest.name,
            version=receipt.stored.version,
            artifact=artifact_id(receipt.stored.manifest),
            created=receipt.created,
            repaired=receipt.repaired,
            inputs=manifest.inputs,
            target=str(manifest.target),
            needs_trace=bool(built.needs_trace or receipt.gap),
            warnings=tuple(warnings),
            advice=built.advice + ((built.unchecked,) if built.unchecked else ()),
            trace_seconds=built.trace_seconds,
            compile_seconds=built.compile_seconds,
            size=sum(blob.size for blob in (manifest.executable, *manifest.constants)),
            call_seconds=built.call_seconds,
        )
