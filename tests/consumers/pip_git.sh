#!/usr/bin/env bash
# Has pip build Heddle from a git URL into a fresh virtual environment, and tests it beside
# PyTorch. PYTHON names the interpreter.
set -euo pipefail

source "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/common.sh"
cd "$checkout"

commit_sources "$scratch/repository"
"${PYTHON:-python3}" -m venv "$scratch/venv"
pip=("$scratch/venv/bin/pip" install --quiet --disable-pip-version-check --no-compile)
mkdir "$scratch/tmp"
TMPDIR=$scratch/tmp "${pip[@]}" "git+file://$scratch/repository"
if pgrep --list-full --full -- "$scratch/tmp" || ! rmdir "$scratch/tmp"; then
  echo "The build left that behind." >&2
  exit 1
fi

"${pip[@]}" --requirement bindings/python/tests/requirements.txt \
  "$(grep '^torch==' benchmarks/requirements.txt)"
# wheel.sh runs ONNX's suites.
"$scratch/venv/bin/pytest" --quiet -p no:cacheprovider bindings/python/tests \
  --ignore bindings/python/tests/onnx_runner_test.py
