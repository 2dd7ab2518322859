# shellcheck shell=bash
# How C++ is compiled for, and linked with, the prebuilt ClickHouse engine. Source common.sh first.

OBJECTS=$ROOT/target/cpp

need_engine() {
    if [[ $(uname -sm) != "Linux x86_64" ]] || ! getconf GNU_LIBC_VERSION >/dev/null 2>&1; then
        fail "The prebuilt ClickHouse engine runs only on x86-64 Linux with glibc, not on this $(uname -sm) system."
    fi
    grep -qw avx /proc/cpuinfo || fail "The prebuilt ClickHouse engine needs a CPU with AVX, which this one lacks."
    need_rust
    need_python
}

fetch_engine() {
    fetch engine
    fetch compiler
}

# The engine's libc++ has ABI version 2, which changes the layout of std::string among others.
plain_cxx() {
    ZIG_GLOBAL_CACHE_DIR=$OBJECTS/cache ZIG_LOCAL_CACHE_DIR=$OBJECTS/cache "$TOOLS/compiler/ziglang/zig" c++ \
        -target x86_64-linux-gnu -std=c++23 -O2 -g0 -fPIC -U_LIBCPP_ABI_VERSION -D_LIBCPP_ABI_VERSION=2 "$@"
}

# ClickHouse builds with every warning but a list that includes these, so what passes here should pass in its tree.
WARNINGS=(-Weverything -Werror -Wno-{c++98-compat-pedantic,c++20-compat,sign-conversion,exit-time-destructors}
    -Wno-{global-constructors,padded,weak-vtables,unsafe-buffer-usage})

engine_cxx() {
    plain_cxx "${WARNINGS[@]}" -Wno-missing-prototypes -DPRESTO_SKETCHES_CLICKHOUSE=2508 \
        -I "$ROOT/cpp" -isystem "$ROOT/cpp/prebuilt/include" -I "$ROOT/rust/ffi/include" "$@"
}

# Copies the engine's libraries to FOLDER, as hard links where possible: one of them is 864 MB.
install_engine() {
    local library
    mkdir -p "$1"
    for library in "$TOOLS"/engine/chdb/_chdb.abi3.so "$TOOLS"/engine/chdb.libs/*.so; do
        [[ $library -ef $1/${library##*/} ]] || ln -f "$library" "$1" 2>/dev/null || cp -pu "$library" "$1"
    done
}

# The engine is a Python module, but its server never calls Python. These definitions only satisfy the loader.
python_stubs() {
    local stubs=$OBJECTS/python_stubs.o
    if [[ ! $stubs -nt $TOOLS/engine/requirements.txt ]]; then
        nm -Du "$TOOLS"/engine/chdb/_chdb.abi3.so "$TOOLS"/engine/chdb.libs/*.so | awk '
            $2 ~ /^_?Py/ && !seen[$2]++ {
                print ($2 ~ /_Type$|Struct$|^PyExc_/) ? "long " $2 "[64];" : "long " $2 "(void) { return 0; }"
            }' | cc -x c -c -fPIC -o "$stubs" -
    fi
    echo "$stubs"
}

# link_with_engine OUTPUT INPUT...   The executable finds the engine in ../lib.
#
# Linking with cc, and without its default libraries, keeps libstdc++ and libgcc_s out of the process. The engine
# brings its own C++ runtime and unwinder, and with a second one loaded the first exception is a segfault.
link_with_engine() {
    local output=$1 lib
    shift
    lib=$(dirname "$output")/../lib
    mkdir -p "$(dirname "$output")"
    install_engine "$lib"
    cc -o "$output.new" "$@" "$(python_stubs)" -nodefaultlibs -L "$lib" -Wl,--no-as-needed -l:_chdb.abi3.so \
        -l:"$(basename "$lib"/libpybind11*)" -lm -lpthread -ldl -lc -lgcc \
        "-Wl,-rpath,\$ORIGIN/../lib" "-Wl,--version-script=$ROOT/cpp/prebuilt/exports.map" -Wl,--gc-sections,-z,noexecstack
    mv "$output.new" "$output"
}
