# shellcheck shell=bash disable=SC2034,SC2154
# No target, but a client that hands over its handshake messages before it encrypts them.
registry=cargo
package=openssl-src
version=111.14.0
folder=openssl

compile() {
    need perl perl
    STATEWALK=$statewalk "$repository/examples/openssl/patch-peer" .
    perl Configure linux-x86_64 no-shared no-async no-tests -O0 -fPIE -pie --openssldir="$out"
    make build_generated
    make apps/openssl
}

command_line() {
    printf '%s\n' "$out/source/apps/openssl" s_client -connect 127.0.0.1:4433 -tls1_2
}
