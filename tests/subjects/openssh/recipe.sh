# shellcheck shell=bash disable=SC2034,SC2154
package=openssh
version=9.2p1
# shellcheck source=/dev/null
source "$here/ssh.sh"

compile() {
    need autoreconf "autoconf automake"
    [[ -e /usr/include/openssl/evp.h ]] || fail "OpenSSL is missing: apt install libssl-dev"
    autoreconf
    instrumented ./configure --without-zlib --without-hardening --with-privsep-path=/run/sshd
    instrumented make sshd
    make_user
    rm -f "$out"/host.secret*
    ssh-keygen -q -t ed25519 -N '' -f "$out/host.secret"
}

command_line() {
    printf '%s\n' "$out/source/sshd" -D -e -f /dev/null -h "$out/host.secret" -o ListenAddress=127.0.0.1:2222
}
