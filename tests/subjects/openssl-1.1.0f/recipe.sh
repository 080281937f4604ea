# shellcheck shell=bash disable=SC2034,SC2154
registry=cargo
package=openssl-src
version=110.0.1
folder=openssl
# shellcheck source=/dev/null
source "$here/openssl.sh"

compile() {
    need perl perl
    # Perl 5.30 removed this export.
    sed -i 's|qw/glob/|qw/:bsd_glob/|' Configure test/build.info
    instrumented perl Configure linux-x86_64 no-asm no-shared no-async -O1 --openssldir="$out"
    make build_generated
    make_libcrypto libcrypto.a
    instrumented make apps/openssl
    make_certificate
    make_harness -o "$out/handshake"
    make_harness -o "$out/handshake-same-hash" -DSAME_HASH -Wl,--wrap=ssl3_finish_mac
}

make_harness() {
    # shellcheck disable=SC2016
    instrumented sh -c '$CC -Wall -Wextra -Werror -I include "$0" libssl.a libcrypto.a "$@"' \
        "$repository/examples/openssl/handshake.c" "$@"
}
