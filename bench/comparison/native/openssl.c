// An in-process harness: the input is all that a client sends to a TLS server.

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <stdint.h>
#include <stdlib.h>

static SSL_CTX *context;

int LLVMFuzzerInitialize(int *argc, char ***argv) {
    (void)argc, (void)argv;
    SSL_library_init();
    context = SSL_CTX_new(SSLv23_server_method());
    if (!SSL_CTX_use_certificate_file(context, "small-cert.pem", SSL_FILETYPE_PEM) ||
        !SSL_CTX_use_PrivateKey_file(context, "small-key.pem", SSL_FILETYPE_PEM))
        exit(2);
#ifdef SSL_CTX_set_dh_auto
    SSL_CTX_set_dh_auto(context, 1);
#endif
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char request[256];
    SSL *server = SSL_new(context);
    BIO *in = BIO_new(BIO_s_mem());
    BIO_write(in, data, (int)size);
    SSL_set_bio(server, in, BIO_new(BIO_s_mem()));
    SSL_set_accept_state(server);
    while (SSL_read(server, request, sizeof request) > 0)
        SSL_write(server, "ok\n", 3);
    SSL_free(server);
    ERR_clear_error();
    return 0;
}
