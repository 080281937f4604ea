# shellcheck shell=bash disable=SC2034,SC2154
package=memcached
version=1.6.18

compile() {
    [[ -e /usr/include/event2/event.h ]] || fail "libevent is missing: apt install libevent-dev"
    if [[ ! -x configure ]]; then
        need autoreconf "autoconf automake"
        autoreconf --install
    fi
    instrumented ./configure --disable-docs --disable-coverage --disable-dependency-tracking
    instrumented make memcached
}

command_line() {
    printf '%s\n' "$out/source/memcached" -u nobody -l 127.0.0.1 -p 11211
}
