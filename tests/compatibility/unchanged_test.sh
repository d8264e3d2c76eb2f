#!/usr/bin/env bash
# Fails if a file of a release was edited.
for folder in tests/compatibility/*v[0-9]*/; do
  (cd "$folder" && sha256sum --check --strict SHA256SUMS) || exit
done
