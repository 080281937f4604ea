//! Which variables are state: those that outlast a message, and that a later one reads.

use serde_json::Value;

use crate::support::Bench;
use crate::{figures, json};

/// Each client has an object. `m` and `x` begin and end a transaction, `n` changes its handler, `o`
/// sets a bit-field, and `w` sets a mode that nothing reads. Every message uses an iterator on the
/// stack and one on the heap, and sets a bit for a while.
const SERVER: &str = r#"
#include <poll.h>
#define MULTI (1 << 0)
#define FAR (1ULL << 40)
#define BUSY 4
#define YOUNG 8
enum way { FORWARD, BACKWARD };
enum mode { PLAIN, FANCY };
enum phase { NEW, NAMED, TRUSTED };
struct iterator { enum way direction; };
struct __attribute__((packed)) client {
    char tag;
    unsigned long flags;
    unsigned spare : 3, is_open : 1;
    enum mode mode;
    enum phase phase;
    const char *(*handler)(void);
};
static const char *first(void) { return "first\n"; }
static const char *second(void) { return "second\n"; }
__attribute__((noinline)) static int walk(struct iterator *iterator, int back) {
    iterator->direction = back ? BACKWARD : FORWARD;
    return iterator->direction == BACKWARD;
}
__attribute__((noinline)) static const char *handle(struct client *c, char command) {
    struct iterator on_stack, *on_heap = malloc(sizeof *on_heap);
    c->flags |= BUSY;
    walk(&on_stack, command == 'm'), walk(on_heap, command == 'x');
    free(on_heap);
    if (command == 'm') c->flags |= MULTI | FAR;
    if (command == 'x') c->flags &= ~(MULTI | YOUNG);
    if (command == 'n') c->handler = c->handler == first ? second : first;
    if (command == 'o') c->is_open = 1;
    if (command == 'w') c->mode = FANCY;
    if (command == 'u') c->phase = NAMED;
    if (command == 'p' && c->phase == NAMED) c->phase = TRUSTED;
    c->flags &= ~BUSY;
    return c->flags & MULTI ? "queued\n" : c->is_open ? "open\n" : c->handler();
}
int main(void) {
    struct pollfd all[4] = {{bind_loopback(SOCK_STREAM), POLLIN, 0}};
    struct client *clients[4];
    for (int count = 1; poll(all, count, -1) > 0;) {
        for (int at = 1; at < count; at++) {
            char message[64];
            if (all[at].revents && read(all[at].fd, message, sizeof message) > 0) {
                const char *reply = handle(clients[at], message[0]);
                send(all[at].fd, reply, strlen(reply), MSG_NOSIGNAL);
            } else if (all[at].revents)
                close(all[at].fd), all[at].fd = -1;
        }
        if (all[0].revents && count == 4)
            close(accept(all[0].fd, 0, 0));
        else if (all[0].revents) {
            clients[count] = calloc(1, sizeof **clients);
            clients[count]->handler = first;
            clients[count]->flags |= YOUNG;
            all[count++] = (struct pollfd){accept(all[0].fd, 0, 0), POLLIN, 0};
        }
    }
}
"#;

fn with_seed() -> Bench {
    let bench = Bench::with_server(SERVER);
    let steps = "mxnwoup".chars().map(|command| format!("send \"{command}\"\n"));
    bench.write("seed", &format!("statewalk conversation 1\n{}", steps.collect::<String>()));
    bench
}

const STATES: [&str; 4] =
    ["client.flags.MULTI", "client.handler", "client.is_open", "client.phase"];

fn names(variables: &Value, wanted: impl Fn(&Value) -> bool) -> Vec<&str> {
    let variables = variables.as_array().unwrap().iter().filter(|it| wanted(it));
    let mut names: Vec<_> = variables.map(|it| it["name"].as_str().unwrap()).collect();
    names.sort_unstable();
    names
}

#[test]
fn only_what_outlasts_a_message_changes() {
    let bench = with_seed();
    let replay = bench.statewalk("replay seed -- ./server").exits(0);
    replay
        .says("~ client.flags.MULTI: set\n~ client.flags.FAR: set\n> send \"x\"")
        .says("~ client.flags.MULTI: clear\n~ client.flags.YOUNG: clear\n> send \"n\"")
        .says("~ client.handler: second\n")
        .says("~ client.is_open: true\n")
        .omits("direction")
        .omits("BUSY");
    bench.statewalk("replay seed --block-variable client.flags -- ./server").omits("MULTI");
    bench.statewalk("replay seed --add-variable direction -- ./server").says("direction: BACKWARD");
    bench
        .statewalk("states -- ./server")
        .says("bits of client.flags\n    BUSY, FAR, MULTI, YOUNG\n")
        .says("pointers to functions\n    client.handler")
        .omits("direction");
}

#[test]
fn only_what_a_later_message_reads_is_followed() {
    let bench = with_seed();
    let measured = json(bench.statewalk("states -i seed --json -- ./server"));
    assert_eq!(names(&measured["variables"], |it| it["is_read"] == true), STATES);
    let unread = ["client.flags.FAR", "client.flags.YOUNG", "client.mode"];
    assert_eq!(names(&measured["variables"], |it| it["is_read"] == false), unread);

    let followed = |out: &str, options: &str| {
        let run = format!("run -i seed -o {out} --seed 1 --runs 2000 {options} -- ./server");
        bench.statewalk(&run).exits(0);
        let tree = std::fs::read(bench.path(out).join("state-tree.json")).unwrap();
        let tree: Value = serde_json::from_slice(&tree).unwrap();
        names(&tree["variables"], |_| true).join(" ")
    };
    assert_eq!(followed("tried", ""), STATES.join(" "));
    assert!(followed("untried", "--without state-trials").contains("client.mode"));
}

#[test]
fn two_clients_keep_a_path_each() {
    let bench = Bench::with_server(SERVER);
    std::fs::create_dir(bench.path("corpus")).unwrap();
    for (name, order) in [("a", "0u 0p 1u 1p"), ("b", "0u 1u 0p 1p"), ("c", "1u 1p 0u 0p")] {
        let steps = order.split(' ').map(|it| format!("send {} \"{}\"\n", &it[..1], &it[1..]));
        let text = format!("statewalk conversation 1\n{}", steps.collect::<String>());
        bench.write(&format!("corpus/{name}"), &text);
    }
    // NAMED and then TRUSTED, and never the other way round.
    let measured =
        json(bench.statewalk("states -i corpus --json --only-variable phase -- ./server"));
    assert_eq!(figures(&measured), [2, 1, 2, 2]);
}
