# shellcheck shell=bash
# Sourced by every script: where things are, and how pinned tools get there. Nothing here needs root.
set -euo pipefail

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
TOOLS=${PRESTO_SKETCHES_TOOLS:-$ROOT/.tools}
DIST=$ROOT/target/dist
export ROOT TOOLS DIST CARGO_TARGET_DIR=$ROOT/target

step() { printf '==> %s\n' "$*" >&2; }

fail() {
    printf '%s\n' "$*" >&2
    exit 1
}

# need COMMAND HOW_TO_GET_IT
need() { command -v "$1" >/dev/null || fail "This needs $1, which was not found: $2."; }

need_python() {
    need python3 "install Python 3.10 or later"
    python3 -c 'import sys; sys.exit(sys.version_info < (3, 10))' || fail "This needs Python 3.10 or later, not $(python3 -V)."
    python3 -m pip --version >/dev/null 2>&1 || fail "This needs pip, which python3 lacks: install python3-pip."
}

need_rust() {
    need cargo "install Rust 1.89 or later with rustup"
    need cc "install gcc or clang"
    need objcopy "install binutils"
}

# meanwhile COMMAND...   Runs it beside what follows. `gather` waits for all such, and fails if one did. Their output is
# held back until then, so that it does not mix.
MEANWHILE=()
meanwhile() {
    local log
    log=$(mktemp)
    # Otherwise it would ignore an interrupt.
    (
        trap - INT QUIT
        "$@"
    ) >"$log" 2>&1 &
    MEANWHILE+=("$! $log")
    trap gather EXIT
}

gather() {
    local job status=0
    for job in "${MEANWHILE[@]}"; do
        wait "${job%% *}" || status=$?
        cat "${job#* }" >&2
        rm "${job#* }"
    done
    MEANWHILE=()
    return "$status"
}

# Keeps others from installing the tool NAME until this shell ends.
lock_tool() {
    mkdir -p "$TOOLS"
    exec 9>"$TOOLS/$1.lock"
    flock 9
}

# Installs scripts/requirements/NAME.txt into $TOOLS/NAME, unless exactly that is there already.
fetch() (
    local requirements=$ROOT/scripts/requirements/$1.txt folder=$TOOLS/$1
    lock_tool "$1"
    cmp -s "$requirements" "$folder/requirements.txt" && return
    need_python
    step "Fetching the pinned $1, once"
    rm -rf "$folder"
    PIP_ROOT_USER_ACTION=ignore python3 -m pip install --disable-pip-version-check --no-compile --no-deps \
        --only-binary :all: --target "$folder" --requirement "$requirements" >&2 ||
        fail "pip could not install $requirements; its message is above."
    cp "$requirements" "$folder/requirements.txt"
)

# fetch_conda NAME "PACKAGE..."   Installs those into $TOOLS/NAME, unless exactly they are there already.
fetch_conda() (
    local prefix=$TOOLS/$1 packages
    lock_tool conda
    [[ $(cat "$prefix/pinned" 2>/dev/null) == "$2" ]] && return
    need micromamba "install it, to fetch $2 from conda-forge"
    step "Fetching $2 from conda-forge, once"
    read -ra packages <<<"$2"
    rm -rf "$prefix"
    micromamba create --yes --quiet --override-channels --channel conda-forge --prefix "$prefix" "${packages[@]}" >&2
    echo "$2" >"$prefix/pinned"
)

fetch_minio() { fetch_conda s3 "minio-server=2025.01.20.14.49.07"; }

# The standard library must come from the same build as the compiler, so this Rust is not the machine's.
fetch_arm64() {
    fetch_conda arm64 "rust=1.94.0 rust-std-aarch64-unknown-linux-gnu=1.94.0 gcc_impl_linux-aarch64=15.2.0 \
sysroot_linux-aarch64=2.28 qemu-execve-aarch64=10.2.2"
}

# with_arm64_rust COMMAND...   That Rust also builds for x86-64.
with_arm64_rust() { PATH=$TOOLS/arm64/bin:$PATH RUSTC=$TOOLS/arm64/bin/rustc CARGO_TARGET_DIR=$ROOT/target/arm64 "$@"; }

# build_command [PROFILE]
build_command() {
    (cd "$ROOT" && cargo build --profile "${1:-release}" --locked -p presto-sketch)
    install -CD "$CARGO_TARGET_DIR/${1:-release}/presto-sketch" "$DIST/bin/presto-sketch"
}

# build_helper TARGET OUTPUT   Static, so that it runs on any Linux of that architecture.
build_helper() {
    (cd "$ROOT" && cargo rustc --release --locked --target "$1" -p presto-sketches-official --features program \
        --bin presto-sketch-helper -- -C target-feature=+crt-static -C strip=symbols)
    install -CD "$CARGO_TARGET_DIR/$1/release/presto-sketch-helper" "$2"
}

# Puts the test runner and the linters on the path.
use_dev_tools() {
    fetch dev-tools
    export PATH=$TOOLS/dev-tools/bin:$PATH PYTHONPATH=$TOOLS/dev-tools:$ROOT/scripts
}

# run_python MODULE ARGUMENT...   Runs a module under scripts/.
run_python() {
    need_python
    PYTHONPATH=$ROOT/scripts${PYTHONPATH:+:$PYTHONPATH} exec python3 -u -m "$@"
}
