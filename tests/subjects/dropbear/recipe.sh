# shellcheck shell=bash disable=SC2034,SC2154
package=dropbear
version=2022.83-1+deb12u3
# shellcheck source=/dev/null
source "$here/ssh.sh"

compile() {
    [[ -e /usr/include/tomcrypt.h ]] || fail "libtomcrypt is missing: apt install libtomcrypt-dev libtommath-dev"
    instrumented ./configure --disable-bundled-libtom --disable-zlib --disable-harden
    instrumented make PROGRAMS='dropbear dropbearkey'
    rm -f "$out/host.secret"
    ./dropbearkey -t ed25519 -f "$out/host.secret"
    make_user
}

command_line() {
    printf '%s\n' "$out/source/dropbear" -F -E -r "$out/host.secret" -p 127.0.0.1:2222
}
