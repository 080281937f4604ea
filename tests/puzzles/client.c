// The target dials, and the bug is in how it takes the second answer.
// expect: heap-buffer-overflow in take_answer
// runs: 60000

#include "puzzle.h"

PLANTED static void take_answer(const char *answer) {
    if (starts_with(answer, "MOVED"))
        OVERFLOW_THE_HEAP();
}

int main(void) {
    struct sockaddr_in address = {AF_INET, htons(PORT), {inet_addr("192.0.2.7")}, {0}};
    int connection = socket(AF_INET, SOCK_STREAM, 0);
    char greeting[64] = "", answer[64] = "";
    if (connect(connection, (struct sockaddr *)&address, sizeof address) != 0 ||
        read(connection, greeting, sizeof greeting - 1) <= 0 || !starts_with(greeting, "READY"))
        return 1;
    send(connection, "FETCH\n", 6, MSG_NOSIGNAL);
    if (read(connection, answer, sizeof answer - 1) > 0)
        take_answer(answer);
    return 0;
}
