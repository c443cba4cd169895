from pathlib import Path

from jaxdepot.host import cpu

# Where Linux's name for a feature is not LLVM's, underscores and dashes aside.
LINUX_NAMES = {
    "bmi": "bmi1",
    "lzcnt": "abm",
    "pclmul": "pclmulqdq",
    "prfchw": "3dnowprefetch",
    "sahf": "lahflm",
    "sha": "shani",
    "sse3": "pni",
}
ALL = 0xFFFFFFFF


def test_features_agree_with_the_kernels():
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    kernel = set(next(line for line in lines if line.startswith("flags")).replace("_", "").split())
    spelled = {n: LINUX_NAMES.get(n, n.replace(".", "").replace("-", "")) for n in cpu.X86_FEATURES}
    listed = {name for name in cpu.X86_FEATURES if spelled[name] in kernel}
    # Linux does not list every new extension.
    assert listed <= {*cpu.cpu_features()}
    assert listed & cpu.BASELINES["x86-64-v4"] == {*cpu.cpu_features()} & cpu.BASELINES["x86-64-v4"]


def with_every_bit(last_leaf=0x24):
    def cpuid(leaf, subleaf):
        answers = {0: (last_leaf, 0, 0, 0), 0x24: (0, 2, 0, 0)}
        return answers.get(leaf, (ALL,) * 4)

    return cpuid


def test_every_feature_that_code_can_need_can_be_detected():
    found = cpu.x86_features(with_every_bit(), lambda: ALL)
    assert found == cpu.X86_FEATURES | {"avx10.1", "avx10.2"}


def test_registers_that_the_kernel_does_not_save_are_absent():
    without_zmm = cpu.x86_features(with_every_bit(), lambda: 0b111)
    assert "avx2" in without_zmm
    assert not {"avx512f", "avx512vl", "avx10.1", "amx-tile", "apxf"} & without_zmm
    assert not {"avx", "fma", "f16c"} & cpu.x86_features(with_every_bit(), lambda: 0b11)


def test_leaves_past_the_last_are_not_believed():
    found = cpu.x86_features(with_every_bit(last_leaf=4), lambda: ALL)
    assert "avx" in found
    assert not {"avx2", "avxvnni"} & found


def test_arm_features_leave_out_what_code_does_not_need():
    cortex_a76 = {16: 0x10119FFF}
    assert cpu.arm_features(lambda entry: cortex_a76.get(entry, 0), lambda: 0) == {
        *("fp", "asimd", "aes", "pmull", "sha1", "sha2", "crc32", "atomics"),
        *("fphp", "asimdhp", "asimdrdm", "lrcpc", "asimddp"),
    }


def test_arm_features_hold_the_vector_length_and_bits_with_no_name_yet():
    bits = {16: 1 << 22, 26: 1 << 1 | 1 << 14 | 1 << 36 | 1 << 60}
    found = cpu.arm_features(lambda entry: bits.get(entry, 0), lambda: 32)
    assert found == {"sve", "sve-256bit", "sve2", "bf16", "sve2p1", "hwcap26.60"}


def test_a_cpus_name_gives_its_level_and_differs_with_any_feature():
    v3 = cpu.BASELINES["x86-64-v3"]
    names = [cpu.cpu_name("x86_64", features) for features in (v3, v3 | {"gfni"}, v3 - {"fma"})]
    assert [name[:9] for name in names] == ["x86-64-v3", "x86-64-v3", "x86-64-v2"]
    assert len(set(names)) == 3
