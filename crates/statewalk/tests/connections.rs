//! The ways in which a server can take a connection, besides accepting it on its one port.

mod support;

use support::Bench;

const ECHO: &str = "static const char *echo(const char *message, size_t length) { return length ? message : \"\"; }\n";

fn check(bench: &Bench, steps: &str, options: &str) -> support::Ended {
    bench.write("seed", &format!("statewalk conversation 1\n{steps}"));
    bench.statewalk(&format!("check -i seed {options} -- ./server")).exits(0).omits("unstable")
}

#[test]
fn a_unix_socket_is_taken_where_there_is_no_other_or_by_choice() {
    let source = r#"#include <poll.h>
        #include <sys/un.h>
        int main(void) {
            struct sockaddr_un name = {AF_UNIX, "control.sock"};
            struct pollfd sockets[2] = {{socket(AF_UNIX, SOCK_STREAM, 0), POLLIN, 0}, {-1, POLLIN, 0}};
            if (bind(sockets[0].fd, (struct sockaddr *)&name, sizeof name) || listen(sockets[0].fd, 1))
                return 1;
            sleep(1);
            sockets[1].fd = OTHER;
            while (poll(sockets, 2, -1) > 0)
                converse(accept(sockets[!sockets[0].revents].fd, NULL, NULL), echo);
        }"#;
    let server =
        |other: &str| Bench::with_server(&format!("{ECHO}{}", source.replace("OTHER", other)));
    let alone = server("-1");
    check(&alone, "send \"hi\"", "")
        .says("listening on unix:1")
        .says("unix:1 is \"control.sock\"")
        .says("< \"hi\"");
    assert!(!alone.path("control.sock").exists());
    let both = server("bind_loopback(SOCK_STREAM)");
    check(&both, "send \"hi\"", "").says("listening on tcp://127.0.0.1:7777").says("< \"hi\"");
    check(&both, "send \"hi\"", "--listen unix").says("listening on unix:1").says("< \"hi\"");
}

#[test]
fn an_inetd_target_has_its_connection_as_standard_input_and_output() {
    let bench = Bench::with_server(
        r#"int main(void) {
            struct sockaddr_in client;
            char line[64];
            if (getpeername(0, (struct sockaddr *)&client, &(socklen_t){sizeof client}) != 0)
                return 1;
            while (fgets(line, sizeof line, stdin))
                dprintf(1, "%s said %s", inet_ntoa(client.sin_addr), line);
            dprintf(1, "bye");
        }"#,
    );
    bench.statewalk("check -- ./server").exits(2);
    check(&bench, "send \"hi\\n\"\nshutdown", "--role inetd")
        .says("< \"127.0.0.1 said hi\\n\"")
        .says("< \"bye\"");
}

#[test]
fn a_forked_child_opens_and_dials_data_connections() {
    let bench = Bench::with_server(&format!(
        "{ECHO}{}",
        r#"static const char *command(const char *message, size_t length) {
            struct sockaddr_in address = {AF_INET, htons(5000), {htonl(INADDR_LOOPBACK)}, {0}};
            static int passive;
            if (length && starts_with(message, "PASV")) {
                passive = socket(AF_INET, SOCK_STREAM, 0);
                return listen(passive, 1) ? "failed" : "listening";
            }
            int data = socket(AF_INET, SOCK_STREAM, 0);
            if (starts_with(message, "TAKE"))
                data = accept(passive, NULL, NULL);
            else if (connect(data, (struct sockaddr *)&address, sizeof address) != 0)
                return "refused";
            converse(data, echo);
            return "transferred";
        }
        int main(void) {
            for (int listener = bind_loopback(SOCK_STREAM);;) {
                int connection = accept(listener, NULL, NULL);
                if (fork() == 0)
                    converse(connection, command), _exit(0);
                close(connection);
            }
        }"#
    ));
    check(&bench, "send \"PASV\"\nopen 1\nsend \"TAKE\"\nsend 1 \"data\"\nclose 1", "")
        .says("< 1 \"data\"")
        .says("< \"transferred\"");
    check(&bench, "send \"DIAL\"", "").says("< \"refused\"");
    check(&bench, "listen port 5001\nsend \"DIAL\"", "").says("< \"refused\"");
    check(&bench, "listen port 5000\nsend \"DIAL\"\nsend 100 \"data\"\nclose 100", "")
        .says("< 100 \"data\"")
        .says("< \"transferred\"");
}
