#!/usr/bin/env bash
# Copies a program or a shared library, stripped, with names that nothing else in a process has.
#
#   isolate.sh STRIP NM PATCHELF NAMES RPATH INPUT OUTPUT [LIBRARY_TO_LOAD...]
#
# The dynamic linker matches libraries and symbols by name alone. So a host's older libstdc++ would
# stand in for ours, and its own protobuf would answer our calls. Hence Heddle installs its own copy
# of each third-party library, and on both sides of every reference:
#
#   libglog.so.2    becomes   libheddle-glog.so
#   a symbol        gains     the suffix .heddle, if it is such a library's or an instance of its templates
#
# NAMES lists those libraries, as in "libglog", and their symbols. All else keeps its name: the C
# library, Heddle's own symbols, and any library that an outside plugin brings along.
set -euo pipefail

strip=$1 nm=$2 patchelf=$3 names=$4 rpath=$5 input=$6 output=$7
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

"$strip" "$input" -o "$output"
chmod u+w "$output"

"$nm" --dynamic --portability "$output" | awk -F '[@ ]+' '
  NR == FNR { third_party[$1]; next }
  /@GLIBC_/ { next }
  $1 in third_party || /^_Z/ && !/ [Uvw] / && !/6heddle/ { print $1, $1 ".heddle" }
' "$names" - | sort -u >"$scratch/symbols"

edits=(--force-rpath --set-rpath "$rpath")
for library in $("$patchelf" --print-needed "$output"); do
  stem=${library%%.so*}
  if grep -qxF "$stem" "$names"; then
    edits+=(--replace-needed "$library" "libheddle-${stem#lib}.so")
  fi
done
if [[ $output == *.so ]]; then edits+=(--set-soname "${output##*/}"); fi
if [[ -s $scratch/symbols ]]; then edits+=(--rename-dynamic-symbols "$scratch/symbols"); fi
for library in "${@:8}"; do edits+=(--add-needed "$library"); done
"$patchelf" "${edits[@]}" "$output"
