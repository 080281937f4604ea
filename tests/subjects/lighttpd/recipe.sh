# shellcheck shell=bash disable=SC2034,SC2154
package=lighttpd
version=1.4.69

compile() {
    need cmake cmake
    instrumented cmake -B out -DWITH_PCRE2=OFF -DWITH_ZLIB=OFF
    instrumented make -C out lighttpd mod_auth mod_authn_file mod_dirlisting mod_status
}

command_line() {
    printf '%s\n' "$out/source/out/build/lighttpd" -D -f "$out/lighttpd.conf" -m "$out/source/out/build"
}
