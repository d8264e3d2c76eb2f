# What the tests that use Heddle from outside share. It defines:
#
#   checkout   The root of this repository.
#   scratch    An empty folder, which is removed at exit.

checkout=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
scratch=$(mktemp -d)
trap 'chmod -R u+w "$scratch"; rm -rf "$scratch"' EXIT

# Builds //:package and unpacks it as $scratch/heddle.
unpack_package() {
  (cd "$checkout" && ./bazelw build --noshow_progress //:package)
  tar -xzf "$checkout/bazel-bin/heddle.tar.gz" -C "$scratch"
}

# copy_sources FOLDER: copies the working tree, less what git ignores.
copy_sources() {
  mkdir "$1"
  git -C "$checkout" ls-files -z --cached --others --exclude-standard |
    tar -C "$checkout" --null --files-from=- --ignore-failed-read -c | tar -C "$1" -x
}

# commit_sources FOLDER: makes a git repository of the working tree, with one commit on main.
commit_sources() {
  copy_sources "$1"
  git -C "$1" init --quiet --initial-branch=main
  git -C "$1" add --all
  git -C "$1" -c user.name=test -c user.email=test@invalid commit --quiet --message=Snapshot
}
