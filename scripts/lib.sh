# What the scripts here share. They source it from the repository's root.

# need WHAT PROGRAM...: without one of the programs, says that WHAT is skipped, and returns 1.
# With CI=true it ends the script instead.
need() {
  local what=$1 program
  shift
  for program; do
    command -v "$program" >/dev/null && continue
    if [ "${CI:-}" = true ]; then
      echo "error: $what needs $program, and CI=true forbids skipping it" >&2
      exit 1
    fi
    echo "skipped $what: it needs $program" >&2
    return 1
  done
}

# Gives the binary the tests' compile cache, so that each module is compiled once.
use_test_cache() {
  mkdir -p target/test-cache target/test-home
  chmod 700 target/test-cache
  [ -L target/test-home/cache ] || ln -sfn ../test-cache target/test-home/cache
  export WASMILL_HOME=$PWD/target/test-home
}

# Makes sure that the cargo on the PATH can build for Wasm.
use_rust_for_wasm() {
  local target=wasm32-wasip1 fallback=$PWD/.tools/rust-wasm
  if [ ! -d "$fallback" ]; then
    [ -d "$(rustc --print target-libdir --target $target)" ] && return
    rustup target add $target && return
    if ! command -v micromamba >/dev/null; then
      echo "error: Rust cannot build for Wasm here." >&2
      echo "help: run 'rustup target add $target', or install micromamba and try again" >&2
      exit 1
    fi
    # conda-forge's standard library for Wasm works only with its own compiler of the same version.
    micromamba create --yes --quiet --prefix "$fallback" --channel conda-forge \
      rust=1.96.0 rust-std-wasm32-unknown-unknown=1.96.0
  fi
  PATH=$fallback/bin:$PATH
}
