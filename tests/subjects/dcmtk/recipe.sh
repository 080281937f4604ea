# shellcheck shell=bash disable=SC2034,SC2154
package=dcmtk
version=3.6.7

compile() {
    local library without=()
    need cmake cmake
    for library in TIFF PNG XML ZLIB OPENSSL SNDFILE ICONV ICU WRAP OPENJPEG DOXYGEN; do
        without+=("-DDCMTK_WITH_$library=OFF")
    done
    instrumented cmake -B out "${without[@]}" -DCMAKE_BUILD_TYPE=None -DCMAKE_INSTALL_DATADIC=share \
        "-DDCMTK_MODULES=ofstd;oflog;dcmdata;dcmtls;dcmnet" -DDCMTK_DEFAULT_DICT=builtin
    instrumented make -C out dcmnet/fast
    # The libraries below the network's are most of the build, and only get coverage.
    STATEWALK_DISCOVERY=off instrumented make -C out ofstd oflog
    STATEWALK_DISCOVERY=off instrumented make -C out dcmdata
    instrumented make -C out storescp
}

command_line() {
    printf '%s\n' "$out/source/out/bin/storescp" --single-process --ignore 11112
}
