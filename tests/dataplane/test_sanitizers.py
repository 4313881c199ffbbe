"""Builds the core again with sanitizers, each in a folder of its own under build/."""

import os
import platform
import subprocess

import pytest


def run(*command):
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True,
                          timeout=1200, env={**os.environ, "UBSAN_OPTIONS": "halt_on_error=1"})
    assert done.returncode == 0, done.stdout[-8000:]
    return done.stdout


def run_sanitized(build, sanitizers, suite):
    if not (build / "build.ninja").exists():
        run("meson", "setup", build, build.parent.parent, f"-Db_sanitize={sanitizers}",
            "-Doptimization=1")
    run("ninja", "-C", build, f"-j{len(os.sched_getaffinity(0))}", suite)

    # GCC 12's runtimes cannot start under the wider address randomisation of recent kernels.
    fixed_addresses = ["setarch", platform.machine(), "--addr-no-randomize"]
    allowed = subprocess.run([*fixed_addresses, "true"], capture_output=True).returncode == 0
    return run(*(fixed_addresses if allowed else []), build / suite)


def test_the_hand_off_between_workers_has_no_data_race(root):
    assert "All tests passed" in run_sanitized(root / "build/tsan", "thread", "tests/threads_test")


@pytest.mark.slow
def test_the_core_stays_within_its_memory_and_has_no_undefined_behaviour(root):
    output = run_sanitized(root / "build/asan", "address,undefined", "tests/core_test")
    assert "All tests passed" in output
