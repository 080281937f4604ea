# shellcheck shell=bash disable=SC2034,SC2154
package=nghttp2
version=1.52.0

compile() {
    need autoreconf autoconf
    need libtoolize libtool
    if ! pkg-config --exists libcares openssl zlib || [[ ! -e /usr/include/ev.h ]]; then
        fail "nghttp2 needs libraries: apt install pkg-config libc-ares-dev libev-dev libssl-dev zlib1g-dev"
    fi
    autoreconf -i
    instrumented ./configure --enable-app --disable-shared --disable-examples --disable-hpack-tools \
        --without-{jemalloc,libxml2,jansson,systemd} CFLAGS='-g -O1' CXXFLAGS='-g -O1'
    instrumented make -C lib
    instrumented make -C third-party
    instrumented make -C src nghttpd
}

command_line() {
    printf '%s\n' "$out/source/src/nghttpd" --no-tls --address 127.0.0.1 --htdocs "$out/www" 8080
}
