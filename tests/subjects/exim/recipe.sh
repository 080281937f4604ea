# shellcheck shell=bash disable=SC2034,SC2154
package=exim4
version=4.96-15+deb12u10

compile() {
    need perl perl
    need pcre2-config libpcre2-dev
    # Exim does not build without a library for its hints.
    [[ -f /usr/include/gdbm.h ]] || fail "gdbm.h is missing: apt install libgdbm-dev"
    mkdir -p Local
    cat >Local/Makefile <<'END'
BIN_DIRECTORY=/usr/exim/bin
CONFIGURE_FILE=/etc/exim.conf
SPOOL_DIRECTORY=/var/spool/exim
EXIM_USER=65534
EXIM_GROUP=65534
HEADERS_CHARSET="ISO-8859-1"
PCRE2_CONFIG=yes
USE_GDBM=yes
DBMLIB=-lgdbm
DISABLE_DKIM=yes
DISABLE_DNSSEC=yes
DISABLE_EVENT=yes
DISABLE_OCSP=yes
DISABLE_PIPE_CONNECT=yes
DISABLE_PRDR=yes
DISABLE_TLS=yes
DISABLE_TLS_RESUME=yes
END
    instrumented make exim build=minimal FULLECHO=
    # Mail is queued here, in statewalk's memory only.
    install -d -m 777 "$out/spool"
}

# -oY leaves out the Unix socket on which the daemon hears from other Exim processes.
command_line() {
    printf '%s\n' "$out/source/build-minimal/exim" -bdf -oX 127.0.0.1.25 -oY
}

# Exim trusts only a configuration that is root's, and at the path that it was built with.
options() {
    printf '%s\n' --user root \
        --file "/etc/exim.conf=$out/exim.conf" --file "/var/spool/exim=$out/spool"
}
