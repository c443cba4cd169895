"""The JAX settings and XLA flags that change a program or its results.

A setting is left out while it has its default, so two jax versions at their defaults are equal.
JAX does not remember its defaults, so they are listed here. A setting that is in neither list
comes from a newer jax: it always counts, with whatever value it has.
"""

import enum
import os
import re
from collections.abc import Mapping
from pathlib import Path

from jaxdepot.protocol.documents import one_line, sha256
from jaxdepot.protocol.target import UNLISTED

ISA_CAP = "xla_cpu_max_isa"
MESH = "mesh"  # the one that `jax.set_mesh` has put in force

_DEFAULTS = {
    "check_vma": "false",
    "eager_constant_folding": "false",
    "jax2tf_associative_scan_reductions": "false",
    "jax_accurate_default_erfc": "true",
    "jax_accurate_erf_inv": "false",
    "jax_accurate_logistic": "false",
    "jax_allow_f16_reductions": "true",
    "jax_auto_pcast": "true",
    "jax_bcoo_cusparse_lowering": "false",
    "jax_compiler_enable_remat_pass": "true",
    "jax_custom_jvp3": "false",
    "jax_custom_vjp3": "false",
    "jax_default_dtype_bits": "64",
    "jax_default_matmul_precision": "None",
    "jax_default_prng_impl": "threefry2x32",
    "jax_disable_jit": "false",
    "jax_disable_most_optimizations": "false",
    "jax_dynamic_shapes": "false",
    "jax_enable_custom_prng": "false",
    "jax_enable_custom_vjp_by_custom_transpose": "false",
    "jax_enable_x64": "false",
    "jax_error_checking_behavior_divide": "ignore",
    "jax_error_checking_behavior_nan": "ignore",
    "jax_error_checking_behavior_oob": "ignore",
    "jax_exec_time_optimization_effort": "0.0",
    "jax_experimental_unsafe_xla_runtime_errors": "false",
    "jax_explicit_x64_dtypes": "warn",
    "jax_high_dynamic_range_gumbel": "false",
    "jax_legacy_random_uniform": "true",
    "jax_memory_fitting_effort": "0.0",
    "jax_memory_fitting_level": "O2",
    "jax_mosaic_allow_hlo": "false",
    "jax_numpy_dtype_promotion": "standard",
    "jax_numpy_rank_promotion": "allow",
    "jax_optimization_level": "UNKNOWN",
    "jax_pallas_auto_assign_collective_ids": "no",
    "jax_pallas_auto_assign_collective_ids_limit": "25",
    "jax_pallas_enable_debug_checks": "false",
    "jax_pallas_poison_buffers": "false",
    "jax_pallas_use_mosaic_gpu": "false",
    "jax_partitioning": "false",
    "jax_pmap_no_rank_reduction": "true",
    "jax_pmap_shmap_merge": "false",
    "jax_ragged_dot_use_gpu_pallas_triton_lowering": "false",
    "jax_ragged_dot_use_ragged_dot_instruction": "false",
    "jax_random_normal_mode": "low",
    "jax_random_seed_offset": "0",
    "jax_refs_to_pins": "false",
    "jax_remat3": "false",
    "jax_remat_barrier_no_cotangents": "false",
    "jax_remove_size_one_mesh_axis_from_type": "false",
    "jax_scan3": "false",
    "jax_softmax_custom_jvp": "false",
    "jax_tanh_sech_jvp": "false",
    "jax_threefry_gpu_kernel_lowering": "false",
    "jax_threefry_partitionable": "true",
    "jax_use_direct_linearize": "false",
    "jax_use_emit_pipeline_primitive": "false",
    "jax_use_hlo_logistic_lowering": "None",
    "jax_use_magma": "auto",
    "jax_use_rgv3": "true",
    "jax_use_shardy_partitioner": "false",
    "jax_xla_profile_version": "0",
}
# The settings that each release turned on by default.
_TURNED_ON = {
    (0, 7, 0): ("jax_use_direct_linearize", "jax_use_shardy_partitioner"),
    (0, 8, 0): ("jax_pmap_shmap_merge",),
    (0, 8, 1): ("jax_ragged_dot_use_ragged_dot_instruction",),
    (0, 9, 0): ("jax_pallas_use_mosaic_gpu",),
    (0, 12, 1): ("jax_accurate_erf_inv", "jax_softmax_custom_jvp"),
}

_HARMLESS_SETTINGS = re.compile(
    r"""mock_num_gpu_processes | jax2tf_default_native_serialization
    | (exclude_)?test_targets | hypothesis_profile | max_cases_sampling_retries | jax_(
    # Logs, dumps and source locations
      log_.* | logging_level | debug_log_modules | explain_cache_misses | pprint_use_color
    | dump_ir_.* | include_debug_info_in_dumps | captured_constants_.* | traceback_.*
    | compiler_detailed_logging_min_ops | include_full_tracebacks_in_locations
    | tracer_error_num_traceback_frames | send_traceback_to_runtime | source_url_schema
    | hlo_source_file_canonicalization_regex | mosaic_unzip_debug_locations | pallas_verbose_errors
    | pallas_dump_.*
    # Caches and profiles
    | (enable_)?compilation_cache.* | (raise_)?persistent_cache_.* | enable_pgle | pgle_.*
    | remove_custom_partitioning_ptr_from_cache_key | share_binary_between_hosts.*
    # Checks, which leave the program as it is
    | debug_(nans|infs|key_reuse|leaked_clients_on_clear_backends) | enable_checks
    | check_(tracer_leaks|proxy_envs|static_indices) | transfer_guard.* | thread_guard
    | array_garbage_collection_guard | no_tracing | no_execution | legacy_prng_key
    | mutable_array_checks | disable_bwd_checks | custom_vjp_disable_shape_check
    | disable_vmap_shmap_error | disallow_mesh_context_manager | raise_on_ppermute_sort_diff
    # Devices, which the target has fields for, and the runtime
    | platforms | platform_name | xla_backend | backend_target | default_device | num_cpu_devices
    | .*_visible_devices | mock_gpu_topology | pjrt_client_create_options | use_cpp_shard_args
    | cpu_(collectives_implementation|enable_async_dispatch|enable_gloo_collectives|get_.*)
    | (force_dcn_)?cross_host_.* | distributed_.* | mtls_.* | sort_devices_by_process_index
    | enable_(preemption_service|recoverability|empty_arrays) | experimental_colocated_python_.*
    # JAX's own test tools
    | test_.* | num_generated_cases | skip_slow_tests
    # How a program and its constants are stored
    | export_.* | serialization_version | use_simplified_jaxpr_constants
    | embedded_constants_max_bytes
    )""",
    re.VERBOSE,
)
_HARMLESS_FLAGS = re.compile(
    r"""xla_(
      (.*_)?dump(_.*)? | detailed_logging | hlo_graph_.* | hlo_print_.* | syntax_sugar_async_ops
    | flags_reset | force_host_platform_device_count | cpu_max_isa
    | cpu_parallel_codegen_split_count | cpu_collective_.*_seconds | cpu_enable_xprof_traceme
    | gpu_(cuda_data_dir|force_compilation_parallelism|kernel_cache_file)
    | gpu_(per_fusion_autotune_cache_dir|experimental_autotune_cache_mode)
    )""",
    re.VERBOSE,
)
# The XLA options that people set for speed or for other numerics. XLA shows the value that an
# option has, but not its default.
_XLA_DEFAULTS = {
    "xla_allow_excess_precision": "true",
    "xla_backend_optimization_level": "3",
    "xla_cpu_enable_fast_math": "false",
    "xla_cpu_fast_math_honor_division": "true",
    "xla_cpu_fast_math_honor_functions": "true",
    "xla_cpu_fast_math_honor_infs": "true",
    "xla_cpu_fast_math_honor_nans": "true",
    "xla_cpu_ftz": "true",
    "xla_cpu_multi_thread_eigen": "true",
    "xla_cpu_prefer_vector_width": "256",
    "xla_disable_all_hlo_passes": "false",
    "xla_disable_hlo_passes": "",
    "xla_enable_fast_math": "false",
    "xla_enable_hlo_passes_only": "",
    "xla_gpu_deterministic_ops": "false",
    "xla_gpu_exclude_nondeterministic_ops": "false",
    "xla_gpu_ftz": "false",
    "xla_llvm_disable_expensive_passes": "false",
}
_FLAG = re.compile(r"""--?([^\s=]+)(?:=("(?:\\.|[^"\\])*"|'[^']*'|\S*))?""")
# Given twice, these add up. For any other flag the last value wins.
_LIST_FLAGS = ("_hlo_passes", "_passes_only", "_extra_options", "_fusion_type")
_LONGEST_VALUE = 512


def jax_settings(values: Mapping[str, object], version: tuple[int, ...]) -> dict[str, str]:
    """Pick out what counts from `jax.config.values`."""
    usual = jax_defaults(version)
    settings = {}
    for name, value in values.items():
        if name in usual:
            if (text := _as_text(value)) != usual[name]:
                settings[name] = text
        elif not _HARMLESS_SETTINGS.fullmatch(name):
            settings[UNLISTED + name] = _as_text(value)
    return settings


def jax_defaults(version: tuple[int, ...]) -> dict[str, str]:
    """Return the default of each listed setting, in that version of jax."""
    turned_on = (name for since, names in _TURNED_ON.items() if version >= since for name in names)
    retired = {"jax_default_dtype_bits": "_default"} if version >= (0, 9, 0) else {}
    return _DEFAULTS | dict.fromkeys(turned_on, "true") | retired


def xla_settings(flags: Mapping[str, str], backend: str) -> dict[str, str]:
    """Pick out the flags that count on `backend`. Any that is not known to be harmless does."""
    # An accelerator's program may hold parts for the CPU, but never the reverse.
    foreign = ("xla_gpu_", "xla_tpu_") if backend == "cpu" else ()
    own = {name: value for name, value in flags.items() if not name.startswith(foreign)}
    return {name: _as_text(v) for name, v in own.items() if not _HARMLESS_FLAGS.fullmatch(name)}


def xla_flags(text: str | None = None) -> dict[str, str]:
    """Parse XLA_FLAGS as XLA does: it holds flags, or names a file of them."""
    text = os.environ.get("XLA_FLAGS", "") if text is None else text
    if text.strip() and not text.lstrip().startswith("-") and os.path.isfile(text):
        text = Path(text).read_text(errors="replace")
    found: dict[str, str] = {}
    for match in _FLAG.finditer(text):
        name, value = match[1], _unquote(match[2])
        adds_up = name in found and name.endswith(_LIST_FLAGS)
        found[name] = f"{found[name]},{value}" if adds_up else value
    return found


def corrected_flags(written: Mapping[str, str], options: Mapping[str, str]) -> dict[str, str]:
    """Return the flags that are `written` in XLA_FLAGS, corrected by the `options` that XLA has.

    XLA reads the variable once, so it may have missed a flag, or kept one that is gone by now.
    """
    # An older XLA prints no option that is false or zero, and has no `xla_cpu_ftz`.
    hides_zeros = "false" not in options.values()
    corrected = dict(written)
    for name, default in _XLA_DEFAULTS.items():
        value = options.get(name)
        if value is None and default in ("false", ""):
            value = default
        elif value is None and hides_zeros and name != "xla_cpu_ftz":
            value = "false" if default == "true" else "0"
        elif value is None:
            continue
        if name not in written or _as_number(written[name]) != _as_number(value):
            corrected.pop(name, None)
            corrected |= {} if value == default else {name: value}
    return corrected


def _as_number(value: str) -> str:
    return {"true": "1", "false": "0"}.get(value.lower(), value)


def format_xla_flags(flags: Mapping[str, str]) -> str:
    """Write flags as XLA_FLAGS holds them."""
    return " ".join(f"--{name}={_quote(value)}" for name, value in sorted(flags.items()))


def _unquote(value: str | None) -> str:
    if value is None:
        return "true"
    if re.fullmatch(r'".*"', value, re.DOTALL):
        return re.sub(r"\\(.)", r"\1", value[1:-1])
    return value[1:-1] if re.fullmatch(r"'.*'", value, re.DOTALL) else value


def _quote(value: str) -> str:
    if not re.search(r"""[\s"']""", value):
        return value
    return '"' + re.sub(r'(["\\])', r"\\\1", value) + '"'


def _as_text(value: object) -> str:
    """Write a value as its environment variable takes it."""
    if isinstance(value, enum.Enum):
        value = value.value if isinstance(value.value, str) else value.name.lower()
    text = str(value)
    if text.lower() in ("true", "false"):
        return text.lower()
    if one_line(text, _LONGEST_VALUE) != text:
        return "sha256:" + sha256(text.encode(errors="backslashreplace"))
    return text
