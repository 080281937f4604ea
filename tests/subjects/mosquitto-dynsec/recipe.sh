# shellcheck shell=bash disable=SC2154
# With the dynamic security plugin. Each password in dynsec.json is "secret".
# shellcheck source=/dev/null
source "$here/mosquitto/recipe.sh"

compile() {
    if [[ ! -e /usr/include/cjson/cJSON.h ]] || ! pkg-config --exists openssl; then
        fail "the plugin needs libraries: apt install pkg-config libcjson-dev libssl-dev"
    fi
    # The plugin takes its hash functions from the broker's OpenSSL.
    instrumented make -C src mosquitto WITH_CJSON=no
    instrumented make -C plugins/dynamic-security
}
