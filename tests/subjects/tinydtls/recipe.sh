# shellcheck shell=bash disable=SC2034,SC2154
registry=cargo
package=tinydtls-sys
version=0.1.0
folder=src/tinydtls

compile() {
    need autoreconf "autoconf automake"
    sh -e autogen.sh
    instrumented ./configure
    instrumented make libtinydtls.a
    instrumented make -C tests dtls-server dtls-client
}

command_line() {
    printf '%s\n' "$out/source/tests/dtls-server" -A 127.0.0.1 -p 20220
}
