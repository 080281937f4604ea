# shellcheck shell=bash disable=SC2034,SC2154
package=exim4
version=4.96-15+deb12u10

compile() {
    need pcre2-config libpcre2-dev
    [[ -e /usr/include/db.h ]] || fail "Berkeley DB is missing: apt install libdb-dev"
    mkdir -p Local
    printf '%s\n' "BIN_DIRECTORY=$out" "CONFIGURE_FILE=/etc/exim.conf" EXIM_USER=ref:nobody \
        EXIM_GROUP=ref:nogroup SPOOL_DIRECTORY=/tmp/exim-spool ROUTER_ACCEPT=yes ROUTER_REDIRECT=yes \
        TRANSPORT_APPENDFILE=yes LOOKUP_LSEARCH=yes AUTH_PLAINTEXT=yes PCRE2_CONFIG=yes DISABLE_TLS=yes \
        DISABLE_DKIM=yes 'HEADERS_CHARSET="ISO-8859-1"' 'EXIM_TMPDIR="/tmp"' >Local/Makefile
    instrumented make
    cp build-*/exim "$out/exim"
}

command_line() {
    printf '%s\n' "$out/exim" -bdf
}

options() {
    printf '%s\n' --user root --file "/etc/exim.conf=$out/exim.conf"
}
