#!/usr/bin/env bash
# Tests bazel/ as a workspace of its own, which fetches Heddle from a git URL.
#
#   bazel.sh WORKSPACE|MODULE.bazel [--all]
#
# Without --all, it runs a model that the package compiled, and so builds only Heddle's runtime.
set -euo pipefail
source "$(dirname "$0")/common.sh"

mode=$1
targets=(//:precompiled_test)
if [[ ${2:-} == --all ]]; then targets+=(//...); fi

unpack_package
commit_sources "$scratch/repository"
cp -rL "$checkout/tests/consumers/bazel" "$scratch/workspace"
cd "$scratch/workspace"
rm WORKSPACE MODULE.bazel
sed -e "s|file:///path/to/heddle|file://$scratch/repository|" \
  -e "s|COMMIT|$(git -C "$scratch/repository" rev-parse HEAD)|" \
  "$checkout/tests/consumers/bazel/$mode" >"$mode"
"$scratch/heddle/bin/heddle" compile model.onnx -o precompiled.heddle

bazel() { "$checkout/tests/consumers/offline_bazel" "$scratch/bazel" "$@"; }

# clang rejects this flag. So this passes only if the workspace's own compiler, GCC, builds its
# code, and if its flags do not reach Heddle's.
flags=(--repo_env=CC=gcc --copt=-fno-gnu-unique --cxxopt=-std=c++17)

# What a model for the CPU would build: each file of Heddle once, and nothing for a GPU.
bazel aquery "${flags[@]}" 'mnemonic(CppCompile, deps(//:digits_test))' |
  sed -n "s/^action 'Compiling \([^ ']*\).*/\1/p" | sort >compiled.txt
grep -q targets/llvm/ compiled.txt
if uniq -d compiled.txt | grep . || grep -E 'cuda|rocm|opencl|autodiff' compiled.txt ||
  ls "$scratch/bazel/output/external" | grep -E 'gpu|opencl|pocl'; then
  echo "A model for the CPU should not need the above." >&2
  exit 1
fi

# Every target can see what it needs.
bazel build "${flags[@]}" --nobuild //...

bazel test "${flags[@]}" --test_output=errors "${targets[@]}"
