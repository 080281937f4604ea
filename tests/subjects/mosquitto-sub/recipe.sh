# shellcheck shell=bash disable=SC2034,SC2154
# mosquitto's client. The seeds are a broker's messages.
package=mosquitto
version=2.0.11

compile() {
    local choices=(WITH_TLS=no WITH_TLS_PSK=no WITH_CJSON=no WITH_SHARED_LIBRARIES=no WITH_STATIC_LIBRARIES=yes)
    instrumented make -C lib libmosquitto.a "${choices[@]}"
    instrumented make -C client static_sub "${choices[@]}"
}

command_line() {
    printf '%s\n' "$out/source/client/mosquitto_sub" -h 127.0.0.1 -i reader -q 1 -t 'news/#'
}
