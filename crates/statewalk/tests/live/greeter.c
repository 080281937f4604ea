// A TLS server that names its client after the handshake, and then repeats what it hears.
//
//     greeter        serves TLS. It crashes on data that starts with CRASH.
//     greeter names  also crashes after a whole handshake, if the name asked for starts with admin
//     greeter dtls   serves DTLS

#include <openssl/ssl.h>

#include "puzzle.h"

static int minds_names;

PLANTED static void greet(const char *name) {
    printf("hello %s\n", name);
    if (minds_names && starts_with(name, "admin"))
        OVERFLOW_THE_HEAP();
}

PLANTED static void obey(const char *data, int length) {
    printf("heard %d: %s\n", length, data);
    if (!minds_names && starts_with(data, "CRASH"))
        OVERFLOW_THE_HEAP();
}

// Without this, the library forgets the name.
static int accept_name(void) { return SSL_TLSEXT_ERR_OK; }

static void talk(SSL_CTX *context, BIO *socket) {
    SSL *connection = SSL_new(context);
    SSL_set_bio(connection, socket, socket);
    if (SSL_accept(connection) == 1) {
        const char *name = SSL_get_servername(connection, TLSEXT_NAMETYPE_host_name);
        greet(name ? name : "nobody");
        char data[MESSAGE_CAPACITY + 1];
        int length;
        while ((length = SSL_read(connection, data, MESSAGE_CAPACITY)) > 0) {
            data[length] = 0;
            obey(data, length);
        }
    }
    SSL_free(connection);
}

int main(int argc, char **argv) {
    setvbuf(stdout, NULL, _IONBF, 0);
    const char *mode = argc > 1 ? argv[1] : "";
    int is_dtls = strcmp(mode, "dtls") == 0;
    minds_names = strcmp(mode, "names") == 0;
    SSL_CTX *context = SSL_CTX_new(is_dtls ? DTLS_server_method() : TLS_server_method());
    SSL_CTX_set_tlsext_servername_callback(context, accept_name);
    if (SSL_CTX_use_certificate_file(context, "cert.pem", SSL_FILETYPE_PEM) != 1 ||
        SSL_CTX_use_PrivateKey_file(context, "key.pem", SSL_FILETYPE_PEM) != 1)
        return 2;
    int listener = bind_loopback(is_dtls ? SOCK_DGRAM : SOCK_STREAM);
    for (;;)
        talk(context, is_dtls ? BIO_new_dgram(listener, BIO_NOCLOSE)
                              : BIO_new_socket(accept(listener, NULL, NULL), BIO_CLOSE));
}
