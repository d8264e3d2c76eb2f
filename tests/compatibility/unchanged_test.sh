#!/usr/bin/env bash
# Fails if a file of a release was edited.
cd tests/compatibility/v1 && sha256sum --check --strict SHA256SUMS
