# shellcheck shell=bash
# The last release, taken from the git history. Scripts source this from the repository's root.
released_commit=d47672ae451b40e9d09c86dae526543faa3d1f32
target=$(realpath -m "${CARGO_TARGET_DIR:-target}")
released=$target/released/$released_commit

# Runs cargo on the release's source, with its results in $released. The compiled dependencies are
# shared with today's build. The release's own crates have another profile, and so other file names.
released_cargo() {
  if [[ ! -d $released/source ]]; then
    mkdir -p "$released/unpacking"
    git archive "$released_commit" | tar -xC "$released/unpacking"
    mv "$released/unpacking" "$released/source"
  fi
  CARGO_BUILD_BUILD_DIR=$target CARGO_TARGET_DIR=$released CARGO_INCREMENTAL=0 \
    env -C "$released/source" cargo "$@" --locked --config profile.dev.debug=false
}
