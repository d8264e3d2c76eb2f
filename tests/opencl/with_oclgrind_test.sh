#!/usr/bin/env bash
# Checks that with_oclgrind.sh fails on faulty kernels. Its argument is the driver's test program.
set -u

program=$1

expect_finding() {
  if output=$(tests/opencl/with_oclgrind.sh "$program" --gtest_also_run_disabled_tests \
    --gtest_filter="*$1/0" 2>&1) || [[ $output != *"$2"* ]]; then
    printf '%s should fail with "%s", but gives:\n%s\n' "$1" "$2" "$output"
    exit 1
  fi
}

expect_finding Races "data race"
expect_finding WritesPastTheEnd "Invalid write"
