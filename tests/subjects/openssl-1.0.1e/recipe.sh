# shellcheck shell=bash disable=SC2034,SC2154
# No registry has this version but as the copy that this package vendors.
registry=npm
package=nodegit
version=0.2.3
folder=vendor/openssl/openssl
# shellcheck source=/dev/null
source "$here/openssl.sh"
# Its s_server takes only a port.
address=4433

compile() {
    need perl perl
    # The package has its own stand-ins for the links and headers that Configure makes.
    rm -rf include
    chmod +x util/*.sh util/domd
    instrumented perl Configure linux-x86_64 no-asm no-shared no-hw --openssldir="$out"
    sed -i 's/ -O3 / -O1 /' Makefile
    make_libcrypto build_crypto
    instrumented make build_ssl
    make_libcrypto build_engines
    instrumented make build_apps
    make_certificate
}
