# shellcheck shell=bash disable=SC2034,SC2154
# lighttpd with every module that needs no further library, and with its plain configuration.
# shellcheck source=/dev/null
source "$here/lighttpd/recipe.sh"
files=lighttpd

compile() {
    need cmake cmake
    instrumented cmake -B out -DWITH_PCRE2=OFF -DWITH_ZLIB=OFF
    # shellcheck disable=SC2046
    instrumented make -C out lighttpd $(make -C out help | grep -o 'mod_[a-z_]*$' | grep -v '^mod_test')
}
