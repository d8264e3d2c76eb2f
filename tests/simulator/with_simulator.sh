#!/usr/bin/env bash
# Runs a command with simulated GPUs, on which the targets cuda and rocm work.
#
#   ./bazelw run //tests/simulator:with_simulator -- COMMAND...
#
# cuda has the devices sm_90, sm_86 and sm_75, and rocm has gfx942, gfx1100 and gfx90a. cuBLASLt and
# cuDNN are doubles. A compiled file runs here only if it was compiled here.
set -euo pipefail

folder=$(mktemp -d)
trap 'rm -r "$folder"' EXIT
for name in cuda.so.1 nvrtc.so.13 cublasLt.so.13 cudnn.so.9 amdhip64.so.6 hiprtc.so.6 amd_comgr.so.2; do
  ln -s "$PWD/tests/simulator/libsimulator.so" "$folder/lib$name"
done
HEDDLE_VENDOR_LIBRARIES=$(<../heddle_gpu_environment/libraries.txt)
# The simulator's C++ libraries may be newer than the system's, which NumPy would load first.
LD_PRELOAD=$(ldd tests/simulator/libsimulator.so | awk '/libgcc_s|libstdc\+\+/ { print $3 }' |
  xargs realpath | paste -sd :)
export HEDDLE_VENDOR_LIBRARIES HEDDLE_GPU_LIBRARY_PATH=$folder LD_PRELOAD
cd "${BUILD_WORKING_DIRECTORY:-.}"
"$@"
