# shellcheck shell=bash
# The stages of .ci/run. Each runs in a shell of its own, from the top of the checkout.
set -euo pipefail

conda=$PWD/.cache/mpich5
arm64=$PWD/.cache/arm64
export CI=true MPI4PY_PYTHON=$conda/bin/python

# Stages that are not about the hosts build only MPICH's back end.
one_back_end=(-Dopenmpi=disabled -Dstandard_abi=disabled)
all_back_ends=(-Dopenmpi=enabled -Dstandard_abi=enabled "-Dstandard_abi_prefix=$conda")

# configure DIRECTORY [OPTIONS...]
configure() {
    if [[ -f $1/build.ninja ]]; then
        local option options=()
        for option; do
            [[ $option != -D* ]] || options+=("$option")
        done
        meson configure "$1" --werror "${options[@]}"
    else
        meson setup --werror "$@"
    fi
}

# Debugging information would add a third to the time of this build.
configure_main() {
    configure build "${all_back_ends[@]}" -Ddebug=false
}

install_debian() {
    local package missing=()
    for package; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>&1) == installed* ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends --no-remove \
        "${missing[@]}"
}

# Unpacked beside the checkout: installing them would upgrade the system's libc to match arm64's.
unpack_arm64_libraries() {
    [[ ! -f $arm64/done ]] || return 0
    mkdir -p "$arm64/apt/partial"
    local package apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64
        -o "Dir::State::Lists=$arm64/apt" -o "Dir::Cache=$arm64/apt" -o Dir::State::Status=/dev/null)
    "${apt[@]}" update
    (cd "$arm64" && "${apt[@]}" download libcmocka-dev libcmocka0 liburing-dev liburing2 \
        libhwloc-dev libhwloc15 libudev1 libjansson-dev libjansson4 libmpich-dev)
    for package in "$arm64"/*.deb; do
        dpkg-deb --extract "$package" "$arm64"
    done
    printf "[constants]\nlibraries = '%s'\n" "$arm64" >"$arm64/libraries.ini"
    touch "$arm64/done"
}

# install_conda PREFIX PACKAGE...
install_conda() {
    [[ ! -x $1/bin/python ]] || return 0
    if ! command -v micromamba; then
        echo "micromamba is missing, so ${*:2} cannot be installed"
        return 1
    fi
    micromamba create -q -y -p "$(realpath -m "$1")" --override-channels -c conda-forge "${@:2}"
}

stage_setup() {
    install_debian gcc g++ gfortran libc6-dev meson ninja-build pkgconf cmake git dpkg-dev \
        iproute2 mpich libmpich-dev openmpi-bin libopenmpi-dev libhwloc-dev liburing-dev \
        libjansson-dev libcmocka-dev clang clang-format clang-tidy libclang-rt-dev shellcheck \
        gcovr jq libxml2-utils spin gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user \
        python3-mpi4py valgrind
    unpack_arm64_libraries
    install_conda "$conda" 'mpich=5' mpi4py ruff
    install_conda .cache/mpich3 'mpich=3.4.3=h*' mpi4py
    install_conda .cache/ompi5 'openmpi=5' mpi4py
}

stage_lint() {
    local status=0 python=()
    git ls-files -z '*.[ch]' '*.cpp' | xargs -0 clang-format --dry-run --Werror || status=1
    git grep -lzE '^#(!.*[/ ](ba)?sh$| shellcheck shell=)' -- ':!*.md' |
        xargs -0 shellcheck --external-sources || status=1
    git ls-files -z '*.py' | xargs -0r "$conda/bin/ruff" check --no-cache || status=1
    git ls-files -z '*.py' | xargs -0r "$conda/bin/ruff" format --no-cache --diff \
        --line-length 100 || status=1
    mapfile -t python < <(git ls-files '*.py' ':!tests/')
    if ((${#python[@]})); then
        install_debian mypy
        mypy --strict "${python[@]}" || status=1
    fi
    return "$status"
}

# With gcc, as a user runs it. To keep the time down, it leaves out the MPI jobs that the sanitizers
# run. The stage `hosts` runs a selection of those on this build.
stage_test() {
    configure_main
    local status=0
    ./dev test --no-suite openmpi --no-suite standard --no-suite mpi || status=1
    ./dev test --suite stress --suite without-proc --no-suite random --no-suite linked || status=1
    ./dev demo || status=1
    return "$status"
}

stage_sanitizers() {
    configure build-ci/sanitizers -Db_sanitize=address,undefined -Db_coverage=true -Db_lundef=false \
        -Doptimization=1 -Dc_args='-fno-sanitize-recover=all -g1 -fprofile-exclude-files=tests/' \
        "${one_back_end[@]}"
    ninja -C build-ci/sanitizers
    find build-ci/sanitizers -name '*.gcda' -delete
    local status=0 run=(meson test -C build-ci/sanitizers --print-errorlogs --timeout-multiplier 3)
    export UBSAN_OPTIONS=print_stacktrace=1 TEST_TIME_FACTOR=3
    TEST_EXTRA_PRELOAD=$(gcc -print-file-name=libasan.so)
    export TEST_EXTRA_PRELOAD
    ASAN_OPTIONS=allocator_may_return_null=1 "${run[@]}" --suite unit || status=1
    # MPICH and its transports leak at exit, from modules that are unloaded by then.
    # The sanitizers themselves need /proc, and mpi4py's MPICH 5 reads past a buffer in MPI_Init.
    ASAN_OPTIONS=allocator_may_return_null=1:detect_leaks=0:verify_asan_link_order=0 \
        "${run[@]}" --no-suite unit --no-suite stress --no-suite without-proc \
        --no-suite mpi4py --no-suite bench --no-suite tools --no-suite model || status=1
    return "$status"
}

# Of the run under the sanitizers. Threads race on the counters, which can then be negative.
stage_coverage() {
    gcovr -j 2 --root . --filter '(shm|ops|coll|p2p|atomics|pmpi)/' --gcov-ignore-parse-errors \
        --print-summary --fail-under-line 90 build-ci/sanitizers
}

# configure_clang DIRECTORY [OPTIONS...]
configure_clang() {
    CC=clang CXX=clang++ configure "$@" -Doptimization=0 -Ddebug=false
}

# A file that is compiled several ways is checked in the first.
stage_tidy() {
    configure_clang build-ci/all-abis "${all_back_ends[@]}"
    ninja -C build-ci/all-abis pmpi/abi/calls.h pmpi/entry/mpi_4.h
    # For the files that scripts compile, of which Meson knows nothing.
    local folders=("$PWD"{,/include,/bench,/tests/mpi} "$(pkg-config --variable includedir mpich)")
    mkdir -p build-ci/tidy
    jq 'unique_by(.file)' build-ci/all-abis/compile_commands.json >build-ci/tidy/compile_commands.json
    git ls-files -z '*.c' | xargs -0 -n 4 -P "$(nproc)" clang-tidy --quiet -p build-ci/tidy \
        "${folders[@]/#/--extra-arg=-idirafter}" 2>&1 |
        sed '/^[0-9]* warnings\? generated\.$/d'
}

stage_clang() {
    configure_clang build-ci/clang "${one_back_end[@]}"
    ninja -C build-ci/clang
    meson test -C build-ci/clang --print-errorlogs --suite unit
}

# Meson builds only what the chosen tests need, which is nothing that links MPI.
stage_aarch64() {
    configure build-ci/aarch64 --cross-file "$arm64/libraries.ini" --cross-file .ci/aarch64.ini \
        -Doptimization=1 -Ddebug=false "${one_back_end[@]}"
    meson test -C build-ci/aarch64 --print-errorlogs --timeout-multiplier 4 --suite unit
}

stage_hosts() {
    configure_main
    ninja -C build
    local status=0 prefix
    meson test -C build --print-errorlogs --suite openmpi --suite standard || status=1
    for prefix in "$conda" .cache/mpich3 .cache/ompi5; do
        tests/hosts/run "$prefix" build || status=1
    done
    for prefix in .cache/mpich3 .cache/ompi5; do
        tests/hosts/newer-calls "$prefix" build/libshmlane.so || status=1
    done
    return "$status"
}

# The stage `test` has compiled the same code with optimisation, which takes several times as long.
stage_package() {
    rm -f build-ci/shmlane_*.deb
    packaging/build-deb build-ci -Doptimization=0
    tests/install/from-package build-ci/shmlane_*.deb
}

stage_git() {
    tests/install/from-git
}

stage_models() {
    tests/models/run
}

stage_threads() {
    tests/threads/run
}

stage_fuzz() {
    tests/fuzz/run
}
