# shellcheck shell=bash disable=SC2034,SC2154
# lighttpd in front of an HTTP server and a FastCGI application, of which neither exists.
# shellcheck source=/dev/null
source "$here/lighttpd/recipe.sh"

compile() {
    need cmake cmake
    instrumented cmake -B out -DWITH_PCRE2=OFF -DWITH_ZLIB=OFF
    instrumented make -C out lighttpd mod_proxy
}
