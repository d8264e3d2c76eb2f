#!/usr/bin/env bash
# Checks every case, and the digit classifier, on the given target.
exec ./heddle check --target "$1" tests/cases/*/ examples/digits
