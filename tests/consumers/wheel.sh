#!/usr/bin/env bash
# Builds the wheel, installs it in a fresh virtual environment, and runs the Python tests there.
#
#   tests/consumers/wheel.sh VENV [PYTEST_ARGUMENT...]
#
# The environment stays, with pytest's report in VENV/pytest.xml. PYTHON names the interpreter.
set -euo pipefail

venv=$(realpath -m "${1:?Name a folder for the virtual environment.}")
cd "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/../.."

./bazelw build //bindings/python:wheel
"${PYTHON:-python3}" -m venv "$venv"
pip=("$venv/bin/pip" install --quiet --disable-pip-version-check --no-compile)
"${pip[@]}" --requirement bindings/python/tests/requirements.txt
"${pip[@]}" --force-reinstall --no-deps bazel-bin/bindings/python/wheel/*.whl
"$venv/bin/pytest" --quiet -p no:cacheprovider -o pythonpath="$PWD" --junitxml="$venv/pytest.xml" \
  bindings/python/tests "${@:2}"
./bazelw run //tests/simulator:with_simulator -- \
  "$venv/bin/pytest" --quiet -p no:cacheprovider tests/simulator/python_test.py
