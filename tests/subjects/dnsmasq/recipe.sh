# shellcheck shell=bash disable=SC2034,SC2154
package=dnsmasq
version=2.90

compile() {
    instrumented make
}

command_line() {
    printf '%s\n' "$out/source/src/dnsmasq" -k -C "$out/dnsmasq.conf"
}
