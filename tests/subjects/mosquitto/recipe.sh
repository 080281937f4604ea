# shellcheck shell=bash disable=SC2034,SC2154
package=mosquitto
version=2.0.11

compile() {
    instrumented make -C src mosquitto WITH_TLS=no WITH_TLS_PSK=no WITH_CJSON=no
}

command_line() {
    printf '%s\n' "$out/source/src/mosquitto" -c "$out/mosquitto.conf"
}
