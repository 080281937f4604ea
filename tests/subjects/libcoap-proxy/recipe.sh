# shellcheck shell=bash disable=SC2034,SC2154
# As a forward proxy, which CVE-2023-30362 needs. The seeds also play the server that it asks.
# shellcheck source=/dev/null
source "$here/libcoap/recipe.sh"

command_line() {
    printf '%s\n' "$out/source/out/coap-server" -A 127.0.0.1 -P ,proxy
}
