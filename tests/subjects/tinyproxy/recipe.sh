# shellcheck shell=bash disable=SC2034,SC2154
package=tinyproxy
version=1.11.1

compile() {
    need autoreconf autoconf
    autoreconf -i
    instrumented ./configure --disable-manpage-support
    instrumented make -C src
}

command_line() {
    printf '%s\n' "$out/source/src/tinyproxy" -d -c "$out/tinyproxy.conf"
}
