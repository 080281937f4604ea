// Dies of the signal that a message asks for. The argument says how its processes are arranged.
#include "puzzle.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>

static void raise_again(int number) {
    signal(number, SIG_DFL);
    raise(number);
}

static int end_a_child(int number) {
    int status;
    pid_t child = fork();
    while (child == 0)
        pause();
    kill(child, number);
    waitpid(child, &status, 0);
    return WTERMSIG(status);
}

PLANTED static void handle(int connection) {
    char message[64] = "";
    while (read(connection, message, sizeof message - 1) > 0) {
        if (starts_with(message, "alarm")) {
            ualarm(20000, 0);
            sleep(1);
        } else if (starts_with(message, "file")) {
            setrlimit(RLIMIT_FSIZE, &(struct rlimit){0, 0});
            write(open("log", O_WRONLY | O_CREAT, 0600), "x", 1);
        } else if (starts_with(message, "user")) {
            raise(SIGUSR2);
        } else if (starts_with(message, "kill")) {
            kill(getpid(), SIGKILL);
        } else if (starts_with(message, "shutdown") || starts_with(message, "hangup")) {
            int number = message[0] == 's' ? SIGTERM : SIGHUP;
            signal(number, raise_again);
            kill(getpid(), number);
        } else if (starts_with(message, "children")) {
            dprintf(connection, "ended by %d %d %d\n", end_a_child(SIGTERM), end_a_child(SIGKILL),
                    end_a_child(SIGUSR1));
        }
    }
    while (starts_with(message, "farewell") && write(connection, "bye\n", 4) > 0)
        continue;
    close(connection);
}

int main(int argc, char **argv) {
    const char *form = argv[argc - 1];
    if (starts_with(form, "inetd")) {
        handle(STDIN_FILENO);
        return 0;
    }
    if (starts_with(form, "supervised") && fork() != 0)
        return wait(NULL) < 0;
    int listener = bind_loopback(SOCK_STREAM);
    if (starts_with(form, "assisted") && fork() == 0)
        return pause();
    for (;;) {
        int connection = accept(listener, NULL, NULL);
        if (!starts_with(form, "forking")) {
            handle(connection);
        } else if (fork() == 0) {
            // The handler is an orphan, so that nobody has to wait for it.
            if (fork() == 0)
                handle(connection);
            _exit(0);
        } else {
            wait(NULL);
            close(connection);
        }
    }
}
