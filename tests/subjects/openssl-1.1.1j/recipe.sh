# shellcheck shell=bash disable=SC2034,SC2154
registry=cargo
package=openssl-src
version=111.14.0
folder=openssl
# shellcheck source=/dev/null
source "$here/openssl.sh"

compile() {
    need perl perl
    instrumented perl Configure linux-x86_64 no-asm no-shared no-async no-tests -O1 \
        --openssldir="$out"
    make build_generated
    make_libcrypto libcrypto.a
    instrumented make apps/openssl
    make_certificate
}
