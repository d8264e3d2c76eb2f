#!/usr/bin/env bash
# Runs embed.py on Heddle's docs in a cluster of two Ray nodes on this machine, and checks it.
#
# Ray listens on many ports and starts many daemons. So it runs only in a network namespace that has
# nothing but loopback, and in a process namespace whose end takes every daemon with it.
set -euo pipefail

script=$(readlink -f "${BASH_SOURCE[0]}")
cd "$(dirname "$script")/../.."

if [[ $$ != 1 || -z ${HEDDLE_RAY_SCRATCH:-} ]]; then
  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
  ./bazelw build //bindings/python:wheel
  python3 -m venv "$scratch/venv"
  "$scratch/venv/bin/pip" install --quiet --disable-pip-version-check \
    --requirement examples/ray_embeddings/requirements.txt bazel-bin/bindings/python/wheel/*.whl
  "$scratch/venv/bin/hf" download Xenova/all-MiniLM-L6-v2 onnx/model.onnx tokenizer.json \
    --local-dir "$scratch/minilm"
  HEDDLE_RAY_SCRATCH=$scratch unshare --map-root-user --net --pid --mount-proc --kill-child "$script"
  exit
fi

scratch=$HEDDLE_RAY_SCRATCH
export PATH=$scratch/venv/bin:$PATH RAY_USAGE_STATS_ENABLED=0 RAY_TMPDIR=$scratch HEDDLE_CACHE=off
if [[ $(ip -brief link | cut -d' ' -f1) != lo ]]; then
  echo "This namespace has more than loopback." >&2
  exit 1
fi
ip link set lo up

# The cluster gets a token of its own, which Ray keeps under HOME.
export HOME=$scratch
ray get-auth-token --generate >/dev/null

# A node has one CPU for its worker, and one for reading and writing.
export RAY_ADDRESS=127.0.0.2:6379
node=(ray start --num-cpus=2 --num-gpus=0 --object-store-memory=500000000 --disable-usage-stats)
"${node[@]}" --node-ip-address=127.0.0.2 --head --port=6379 --include-dashboard=false
"${node[@]}" --node-ip-address=127.0.0.3 --address="$RAY_ADDRESS"

cp docs/{architecture,command-line,runtime}.md "$scratch"
texts=("$scratch"/*.md)
python examples/ray_embeddings/embed.py "$scratch/minilm" "${texts[@]}" --output "$scratch/out"
python -m examples.ray_embeddings.check "$scratch/minilm" "$scratch/out" "${texts[@]}"
