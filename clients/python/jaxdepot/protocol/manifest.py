"""The signed description of one artifact."""

from dataclasses import dataclass

from jaxdepot.protocol import limits
from jaxdepot.protocol.documents import check_digest, check_text, decode, encode, sha256
from jaxdepot.protocol.errors import InvalidError, excerpt
from jaxdepot.protocol.names import program_name, release_label
from jaxdepot.protocol.target import Target

FORMAT = 1
SPECS_LENGTH = 1024


@dataclass(frozen=True)
class Blob:
    """Stored bytes, named by their content."""

    digest: str  # SHA-256 of the stored bytes
    size: int
    unpacked: int | None = None  # the size once decompressed; None when stored as it is

    def __post_init__(self) -> None:
        check_digest(self.digest, "a blob's digest")
        if not 0 < self.size <= limits.BLOB_BYTES:
            raise InvalidError(f"a blob's size must be from 1 to {limits.BLOB_BYTES:,} bytes")
        if not 0 <= (self.unpacked or 0) <= limits.UNPACKED_BYTES:
            raise InvalidError(f"a blob may unpack to at most {limits.UNPACKED_BYTES:,} bytes")


@dataclass(frozen=True)
class Requirement:
    """Something beside the key that shaped the trace, and must be the same for a hit by key."""

    name: str  # such as "package flax" or "library state"
    value: str  # a version, or a hash
    reads: tuple[str, ...] = ()  # the parts of a hash, each as `what=digest`


@dataclass(frozen=True)
class Provenance:
    """Where a build came from."""

    git_commit: str | None = None
    git_dirty: bool = False
    ci_run: str | None = None
    unchecked: bool = False  # a native build for another CPU, which the push was told not to run
    specs: tuple[str, ...] = ()  # the MODULE:ATTR arguments of `jaxdepot push`

    def __post_init__(self) -> None:
        check_text(self.git_commit or "", "git_commit", 64)
        check_text(self.ci_run or "", "ci_run", 512)
        check_text(" ".join(self.specs), "specs", SPECS_LENGTH)


@dataclass(frozen=True)
class Manifest:
    """It travels and is stored as the exact text that was signed, and is never encoded again."""

    format: int
    name: str
    function_hash: str
    signature: str  # the hash of the input signature
    program_hash: str
    inputs: str  # the input signature in words, for people
    target: Target
    executable: Blob
    interface: Blob  # how to call it: trees, shapes and static arguments
    portable: Blob | None = None  # the `jax.export` form
    examples: Blob | None = None  # inputs on which the push's check finished
    outline: Blob | None = None  # an `Outline`, as plain JSON
    constants: tuple[Blob, ...] = ()  # large captured arrays, as their raw bytes
    release: str | None = None
    requirements: tuple[Requirement, ...] = ()
    needs_trace: tuple[str, ...] = ()  # why the key cannot vouch for it; empty when it can
    provenance: Provenance = Provenance()

    def __post_init__(self) -> None:
        if self.name != program_name(self.name):
            raise InvalidError(f"the name {excerpt(self.name)} must be in lower case, unpadded")
        if self.release is not None and self.release != release_label(self.release):
            raise InvalidError(f"the label {excerpt(self.release)} must be unpadded")
        for name in ("function_hash", "signature", "program_hash"):
            check_digest(getattr(self, name), name)
        check_text(self.inputs, "inputs", 512)
        for reason in self.needs_trace:
            check_text(reason, "a reason in needs_trace", 512)
        for requirement in self.requirements:
            check_text(requirement.name + requirement.value, "a requirement", 512)
        if len(self.constants) > limits.CONSTANTS:
            raise InvalidError(f"a manifest has at most {limits.CONSTANTS} constants")
        if self.outline and self.outline.size > limits.OUTLINE_BYTES:
            raise InvalidError(f"an outline has at most {limits.OUTLINE_BYTES:,} bytes")
        if len({blob.digest for blob in self.blobs}) != len(
            {(b.digest, b.size) for b in self.blobs}
        ):
            raise InvalidError("one digest is given two sizes")

    @property
    def blobs(self) -> tuple[Blob, ...]:
        """Every blob that the artifact needs stored, once each."""
        named = self.executable, self.interface, self.portable, self.examples, self.outline
        return tuple(dict.fromkeys(blob for blob in (*named, *self.constants) if blob))

    @property
    def key(self) -> tuple[str, str]:
        """What a robot finds it by, with no trace."""
        return self.function_hash, self.signature

    @property
    def requirements_hash(self) -> str:
        """A hash of its requirements."""
        return sha256(encode(self.requirements))

    def text(self) -> str:
        """Return the text to sign."""
        return encode(self).decode()


@dataclass(frozen=True)
class _Versioned:
    format: int


def parse_manifest(text: str) -> Manifest:
    """Parse a manifest. Raises `InvalidError` if it is malformed, too large or too new."""
    data = manifest_bytes(text)
    found = decode(data, _Versioned, "the manifest", limits.MANIFEST_BYTES).format
    if found != FORMAT:
        raise InvalidError(
            f"the manifest has format {excerpt(found)}, and this jaxdepot reads format {FORMAT}: "
            "upgrade jaxdepot"
        )
    return decode(data, Manifest, "the manifest", limits.MANIFEST_BYTES)


def manifest_bytes(text: str) -> bytes:
    """Encode a manifest. A lone surrogate survives, for the parser to refuse as bad UTF-8."""
    return text.encode(errors="surrogatepass")


def artifact_id(text: str) -> str:
    """Return an artifact's id, which is the SHA-256 of its manifest."""
    return sha256(manifest_bytes(text))
