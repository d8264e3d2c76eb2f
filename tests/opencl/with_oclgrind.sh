#!/usr/bin/env bash
# Runs a command on Oclgrind, which simulates an OpenCL device, and fails if that finds a data race,
# a stray access or a divergent barrier. Oclgrind only logs those, to standard error.
set -uo pipefail

if ! oclgrind=$(command -v oclgrind); then
  echo "Oclgrind is not on the PATH. On Debian, install the package oclgrind." >&2
  exit 1
fi
HEDDLE_OPENCL_LIBRARY=$(dirname "$(readlink -f "$oclgrind")")/../lib/oclgrind/liboclgrind-rt.so
export HEDDLE_OPENCL_LIBRARY OCLGRIND_DATA_RACES=1 OCLGRIND_MAX_ERRORS=5

# Not OCLGRIND_LOG, since each new context would empty that file.
{ log=$("$@" 2>&1 >&3); status=$?; } 3>&1
# Its compiler counts style warnings aloud, even when told not to.
log=$(grep -Ev '^[0-9]+ warnings? generated\.$' <<<"$log")
if [[ -n $log ]]; then
  printf 'The log is not empty:\n%s\n' "$log" >&2
  exit 1
fi
exit "$status"
