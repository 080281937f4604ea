# shellcheck shell=bash disable=SC2034,SC2154
package=curl
version=7.88.1

compile() {
    need cmake cmake
    instrumented cmake -B out -DBUILD_SHARED_LIBS=OFF -DBUILD_TESTING=OFF -DHTTP_ONLY=ON \
        -DCURL_ENABLE_SSL=OFF -DCURL_USE_LIBSSH2=OFF -DCURL_USE_LIBPSL=OFF -DUSE_LIBIDN2=OFF \
        -DCURL_ZLIB=OFF -DENABLE_MANUAL=OFF
    instrumented make -C out curl
}

command_line() {
    printf '%s\n' "$out/source/out/src/curl" -q --silent --location --cookie '' --anyauth \
        --user name:word http://127.0.0.1:8080/
}
