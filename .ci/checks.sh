# What the scripts that run checks share. Every function expects to run at the root of the checkout.

passed=0
failed=0
skipped=0
failures=()

# check NAME COMMAND...: runs the command and counts its outcome.
check() {
  echo "== $1"
  if "${@:2}"; then
    passed=$((passed + 1))
  else
    failed=$((failed + 1))
    failures+=("$1")
  fi
}

# Prints the totals, and succeeds if nothing failed.
summarize() {
  for failure in "${failures[@]}"; do echo "FAILED: $failure"; done
  echo "$passed passed, $failed failed, $skipped skipped"
  ((failed == 0))
}

# tool ENVIRONMENT PROGRAM ARGUMENT...: runs a program from third_party/ENVIRONMENT.yml.
tool() {
  local prefix
  prefix=$(third_party/ensure_environment.sh "third_party/$1.yml") && "$prefix/bin/$2" "${@:3}"
}

# count_cases FILE: adds the test cases in a JUnit report or a Bazel event log to the totals.
count_cases() {
  local counts cases_passed cases_failed cases_skipped
  counts=$(tool lint_environment python .ci/count_tests.py "$1") || return
  read -r cases_passed cases_failed cases_skipped <<<"$counts"
  skipped=$((skipped + cases_skipped))
  passed=$((passed + cases_passed))
  failed=$((failed + cases_failed))
  ((cases_passed + cases_failed > 0))
}

# check_consumers [--all]: see tests/consumers/run.
check_consumers() {
  local venv
  venv=$(mktemp -d)
  check "the tools" tests/install_tools
  check "the package, CMake and pkg-config" tests/consumers/package.sh
  check "the wheel" tests/consumers/wheel.sh "$venv"
  check "the wheel's test results" count_cases "$venv/pytest.xml"
  check "the docs' snippets" tests/docs/run --venv "$venv"
  rm -rf "$venv"
  check "a WORKSPACE consumer" tests/consumers/bazel.sh WORKSPACE "$@"
  check "a Bzlmod consumer" tests/consumers/bazel.sh MODULE.bazel "$@"
  if (($#)); then
    check "pip install from git" tests/consumers/pip_git.sh
    check "Ray on two nodes" examples/ray_embeddings/try_two_nodes.sh
  fi
}

# find_sources [PATH...]: fills the arrays `cc`, `starlark`, `python` and `typed_python`.
find_sources() {
  cc=() starlark=() python=() typed_python=()
  local file
  while IFS= read -r -d '' file; do
    [[ -f $file && ! -L $file ]] || continue
    case /$file in
      *.c | *.cc | *.h | *.hpp) cc+=("$file") ;;
      *.bazel | *.bzl | *.BUILD | */WORKSPACE) starlark+=("$file") ;;
      *_test.py | */test_*.py | */tests/*.py) python+=("$file") ;;
      *.py | *.pyi) python+=("$file") typed_python+=("$file") ;;
    esac
  done < <(git ls-files -z --cached --others --exclude-standard -- "$@")
}

fix_style() {
  find_sources "$@"
  if ((${#cc[@]})); then tool lint_environment clang-format -i "${cc[@]}"; fi
  if ((${#starlark[@]})); then tool bazel_environment buildifier -lint=fix "${starlark[@]}"; fi
  if ((${#python[@]})); then
    tool lint_environment ruff check --quiet --fix-only "${python[@]}"
    tool lint_environment ruff format --quiet "${python[@]}"
  fi
}

check_style() {
  find_sources "$@"
  if ((${#cc[@]})); then
    check clang-format tool lint_environment clang-format --dry-run --Werror "${cc[@]}"
  fi
  if ((${#starlark[@]})); then
    check buildifier tool bazel_environment buildifier -mode=check -lint=warn "${starlark[@]}"
  fi
  if ((${#python[@]})); then
    check "ruff check" tool lint_environment ruff check "${python[@]}"
    check "ruff format" tool lint_environment ruff format --diff "${python[@]}"
  fi
  if ((${#typed_python[@]})); then
    check mypy tool lint_environment mypy "${typed_python[@]}"
  fi
}
