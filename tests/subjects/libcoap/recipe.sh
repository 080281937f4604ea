# shellcheck shell=bash disable=SC2034,SC2154
package=libcoap3
version=4.3.1

compile() {
    need cmake cmake
    instrumented cmake -B out -DENABLE_DTLS=OFF -DENABLE_DOCS=OFF
    instrumented make -C out coap-server
}

command_line() {
    printf '%s\n' "$out/source/out/coap-server" -A 127.0.0.1 -d 10
}
