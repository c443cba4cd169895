import random
import zlib

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental.serialize_executable import deserialize_and_load, serialize

from jaxdepot.host.cpu import X86_FEATURES
from jaxdepot.protocol.target import why_unfit
from jaxdepot.publish.build_target import BuildTarget
from jaxdepot.publish.x86 import isa_scan
from jaxdepot.publish.x86.isa_scan import UNKNOWN, features_of, object_files
from jaxdepot.runtimes.jax.machine import this_machine

X = np.linspace(0, 2, 1000, dtype=np.float32)


def serialized(fn=lambda x: jnp.where(x > 1, jnp.exp(x), 2), option=1):
    # An idle option gets past JAX's cache in memory.
    return serialize(jax.jit(fn).lower(X).compile({"xla_dump_max_hlo_modules": option}))


def needs(payload):
    return BuildTarget().built_for(payload, this_machine())


@pytest.fixture(scope="module")
def payload():
    return serialized()[0]


@pytest.mark.parametrize(
    ("code", "features"),
    [
        ("4889c8 480f44c1 0f1f4000 f30f1efa cc c3", set()),  # mov, cmove, nop, endbr64, int3, ret
        ("c4e27d1800", {"avx"}),  # vbroadcastss from memory
        ("c4e27d18c0", {"avx2"}),  # and from a register
        ("62f17c2858c1", {"avx512f", "avx512vl"}),  # vaddps on ymm, in its AVX-512 encoding
        ("c4e3fdcec100", {"avx", "gfni"}),
        ("c4e271f7c0", {"bmi2"}),
        ("c4e278f2c1", {"bmi"}),
        ("660f79c1", {"sse4a"}),
        ("660f3a08c100", {"sse4.1"}),
        ("c4e27d50c1", {"avxvnni"}),
        ("62f27e4872c1", {"avx512bf16", "avx512f"}),
        ("0f01d6", {UNKNOWN}),  # xtest, of an extension that no target lists
        ("d5480001", {UNKNOWN}),  # APX, which the decoder does not know
    ],
)
def test_instructions_give_their_features(code, features):
    assert features_of(bytes.fromhex(code)).keys() == features


def test_the_decoder_and_the_cpu_share_one_vocabulary():
    too_new_or_implied = {"apxf", "avx512bmm", "movrs", "sahf"}
    decodable = set(isa_scan._feature_names().values()) - {None, UNKNOWN}
    assert decodable == X86_FEATURES - too_new_or_implied


def test_a_build_needs_what_it_uses_and_fits_its_builder(payload):
    built = needs(payload)
    assert "avx" in built.cpu_features
    assert "aes" not in built.cpu_features
    assert why_unfit(built, this_machine()) is None


def test_the_same_program_needs_the_same_features_each_time(payload):
    assert needs(serialized(option=2)[0]) == needs(payload)


def test_a_program_with_no_code_of_its_own_needs_nothing():
    assert needs(serialized(lambda x: x)[0]).cpu_features == ()


def test_code_that_cannot_be_read_needs_all_the_builders_features(payload):
    start = payload.index(b"\x7fELF")
    cut_short = payload[: start + 100]
    for_arm = payload[: start + 18] + b"\xb7" + payload[start + 19 :]
    for damaged in (cut_short, for_arm):
        assert needs(damaged).cpu_features == this_machine().cpu_features


def test_a_future_jax_that_compresses_its_code_needs_all_the_builders(payload, monkeypatch):
    monkeypatch.setattr(jax, "__version_info__", (9, 0, 0))
    assert needs(zlib.compress(payload)).cpu_features == this_machine().cpu_features


def test_damage_to_an_object_file_never_raises(payload):
    rng = random.Random(0)
    start = payload.index(b"\x7fELF")
    table = start + int.from_bytes(payload[start + 40 : start + 48], "little")
    for _ in range(200):
        damaged = bytearray(payload)
        for base, span in ((start + 20, 44), (start + 64, table - start), (table, 400)):
            damaged[base + rng.randrange(span)] = rng.choice([0, 1, 0x7F, 0xFF])
        files = object_files(bytes(damaged))
        assert files
        assert all(file.features.keys() <= X86_FEATURES | {UNKNOWN} for file in files)


def test_a_payload_without_its_feature_claims_needs_and_gives_the_same():
    original, *trees = serialized(option=3)
    quiet = isa_scan.without_feature_claims(original)
    assert b",+avx," not in quiet
    assert needs(quiet) == needs(original)
    loaded = deserialize_and_load(quiet, *trees, execution_devices=jax.devices()[:1])
    np.testing.assert_allclose(loaded(X), np.where(X > 1, np.exp(X), 2), rtol=1e-6)
