#!/usr/bin/env bash
# Uses the unpacked package with the system's tools, where the checkout and the build's environments
# are hidden.
set -euo pipefail

use_package() {
  local heddle=$PWD/$1

  "$heddle/bin/heddle" check digits
  # Left to LLVM, this kernel would call a function that the libgcc of GCC 12 lacks.
  echo 'func @main(%x: f32[1,1,8,8]) { %y = cast(%x, to = bf16) return %y }' >narrow.hir
  "$heddle/bin/heddle" run narrow.hir --input x=digits/seven.npy
  "$heddle/bin/heddle" plugins >plugins.txt
  for plugin in "$heddle"/lib/heddle_plugins/*; do grep -qF "$plugin" plugins.txt; done

  cmake -S cmake -B build -DCMAKE_PREFIX_PATH="$heddle" >/dev/null
  cmake --build build
  build/classify_in_c digits/model.onnx
  build/classify build/digits.heddle

  export PKG_CONFIG_PATH=$heddle/lib/pkgconfig
  eval "cc -std=c99 -Wall -Werror cmake/classify.c $(pkg-config --cflags --libs heddle-compiler)"
  ./a.out digits/model.onnx
  eval "c++ -std=c++17 -Wall -Werror cmake/classify.cc $(pkg-config --cflags --libs heddle)"
  ./a.out build/digits.heddle

  # A host that has its own libraries: the system's libstdc++, and a decoy that aborts in every
  # function of abseil, glog, protobuf or ONNX that one of our libraries calls in another.
  nm --dynamic --undefined-only --just-symbols "$heddle"/lib/{,heddle_plugins/}*.so |
    grep -v 6heddle |
    sed -En 's/^(_Z\w*(4absl|6google|4onnx)\w*).*/void \1(void) { __builtin_abort(); }/p' |
    sort -u >decoy.c
  grep -q protobuf decoy.c
  cc -shared -fPIC decoy.c -o decoy.so
  LD_PRELOAD="libstdc++.so.6 $PWD/decoy.so" build/classify_in_c digits/model.onnx

  # Nor does a host's code reach ours.
  if nm --dynamic --defined-only --just-symbols "$heddle"/lib/{,heddle_plugins/}*.so |
    grep -vE '^$|:$|^heddle_|EpFactor(y|ies)$|6heddle|\.heddle(@|$)'; then
    echo "The package exports the symbols above." >&2
    return 1
  fi

  # A deployment takes the runtime and what that loads.
  mkdir deployed
  ldd "$heddle/lib/libheddle_runtime.so" | sed -En 's|.* => (.*/libheddle-.*) \(.*|\1|p' |
    xargs -d '\n' cp -t deployed "$heddle/lib/libheddle_runtime.so"
  rm -r "$heddle"
  LD_LIBRARY_PATH=deployed build/classify build/digits.heddle
  du --apparent-size --block-size=KB --total deployed/libheddle{_runtime.so,-*} | sed -n '1p;$p'
  (($(stat --format=%s deployed/libheddle_runtime.so) < 500000))
}

if [[ ${1:-} == --hide ]]; then
  for folder in "${@:2}"; do mount -t tmpfs hidden "$folder"; done
  use_package "moved here"
  exit
fi

source "$(dirname "$0")/common.sh"
unpack_package

# Nothing in the archive tells when or by whom it was made.
if TZ=UTC tar -tvzf "$checkout/bazel-bin/heddle.tar.gz" | grep -v ' 0/0 .* 1970-01-01 00:00 heddle/'; then
  exit 1
fi

cd "$scratch"
mv heddle "moved here"
cp -rL "$checkout"/{examples/digits,tests/consumers/{cmake,package.sh}} .
unshare --map-root-user --mount ./package.sh --hide "$checkout" "${XDG_CACHE_HOME:-$HOME/.cache}/heddle"
