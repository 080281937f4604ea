// A test program that holds both a TLS client and a server, and hands statewalk each flight
// between them. It works with OpenSSL 1.1.0 and later.
//
//     statewalk build -- sh -c '$CC -I include handshake.c libssl.a libcrypto.a -o handshake'
//     statewalk run -- ./handshake cert.pem key.pem
//
// An edit makes the two sides hash different messages, so the handshake fails at its Finished
// message. Add `-DSAME_HASH -Wl,--wrap=ssl3_finish_mac` to have both hash a constant instead.

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <statewalk.h>
#include <stdio.h>
#include <stdlib.h>

enum { FLIGHTS = 4, CAPACITY = 1 << 15 };

#ifdef SAME_HASH
// Before 1.1.1 the length is an int, which is passed in the same way.
int __real_ssl3_finish_mac(SSL *side, const void *bytes, size_t length);

// The hash must not be empty, so it keeps the type of the first message.
int __wrap_ssl3_finish_mac(SSL *side, const void *bytes, size_t length) {
    int is_first = (int)length > 0 && *(const unsigned char *)bytes == SSL3_MT_CLIENT_HELLO;
    return !is_first || __real_ssl3_finish_mac(side, bytes, 1);
}
#endif

static SSL *in_memory(SSL_CTX *context) {
    SSL *side = SSL_new(context);
    SSL_set_bio(side, BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
    return side;
}

// Moves what `from` has written to `to`, and lets that answer. Returns whether there was any.
static int pass_flight(SSL *from, SSL *to) {
    static unsigned char flight[CAPACITY];
    int written = BIO_read(SSL_get_wbio(from), flight, CAPACITY);
    if (written <= 0)
        return 0;
    size_t length = (size_t)written;
    statewalk_flight(flight, &length, CAPACITY);
    BIO_write(SSL_get_rbio(to), flight, (int)length);
    int result = SSL_do_handshake(to);
    return result == 1 || SSL_get_error(to, result) == SSL_ERROR_WANT_READ;
}

int main(int argc, char **argv) {
    if (argc != 3) {
        fprintf(stderr, "usage: %s CERTIFICATE KEY\n", argv[0]);
        return 2;
    }
    SSL_CTX *serving = SSL_CTX_new(TLS_server_method());
    if (SSL_CTX_use_certificate_file(serving, argv[1], SSL_FILETYPE_PEM) != 1 ||
        SSL_CTX_use_PrivateKey_file(serving, argv[2], SSL_FILETYPE_PEM) != 1) {
        ERR_print_errors_fp(stderr);
        return 2;
    }
    SSL *sides[2] = {in_memory(SSL_CTX_new(TLS_client_method())), in_memory(serving)};
    SSL_set_connect_state(sides[0]);
    SSL_set_accept_state(sides[1]);
    SSL_do_handshake(sides[0]);

    size_t passed = 0;
    while (passed < FLIGHTS && pass_flight(sides[passed % 2], sides[(passed + 1) % 2]))
        statewalk_progress(++passed);
    int is_complete = SSL_is_init_finished(sides[0]) && SSL_is_init_finished(sides[1]);
    SSL_free(sides[0]);
    SSL_free(sides[1]);
    // Tearing down the whole library would be most of a run.
    _Exit(!is_complete);
}
