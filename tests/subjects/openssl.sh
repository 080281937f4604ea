# shellcheck shell=bash disable=SC2034,SC2154
# What the recipes for OpenSSL share.

# libcrypto is most of the build and holds no state of the protocol, so it only gets coverage.
make_libcrypto() {
    STATEWALK_DISCOVERY=off instrumented make "$@"
}

# The small pair is for peers that accept it. Signing with it is several times faster.
make_certificate() {
    local pair
    for pair in 2048: 1024:small-; do
        OPENSSL_CONF=apps/openssl.cnf RANDFILE=$out/random apps/openssl req -x509 -sha256 -nodes \
            -newkey "rsa:${pair%:*}" -days 36500 -subj /CN=localhost \
            -keyout "$out/${pair#*:}key.pem" -out "$out/${pair#*:}cert.pem"
    done
}

command_line() {
    printf '%s\n' "$out/source/apps/openssl" s_server -accept "${address:-127.0.0.1:4433}" \
        -cert "$out/cert.pem" -key "$out/key.pem" -www
}
