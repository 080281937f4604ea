//! `run --prefix`.

mod support;

use support::{Bench, puzzles};

#[test]
fn a_prefix_starts_every_entry() {
    let bench = Bench::new();
    bench.compile(&puzzles().join("three_messages.c"), "address", "-o server");
    bench.write("login", "statewalk conversation 1\nsend \"OPEN\"\nsend \"RELEASE\"\n");
    bench.statewalk("run --prefix login --seed 1 --runs 2000 -o out -- ./server").exits(1);
    let corpus = std::fs::read_dir(bench.path("out/corpus")).unwrap();
    let entries: Vec<_> =
        corpus.map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap()).collect();
    assert!(entries.len() > 2);
    assert!(entries.iter().all(|entry| entry.contains("1\nsend \"OPEN\"\nsend \"RELEASE\"\n")));

    bench.statewalk("run --prefix login --stage 2 -o out -- ./server").exits(2).says("--stage 3");
    bench.write(
        "fatal",
        "statewalk conversation 1\nsend \"OPEN\"\nsend \"RELEASE\"\nsend \"TOUCH\"\n",
    );
    bench.statewalk("run --prefix fatal -o out -- ./server").exits(2).says("nothing can follow");
    bench.statewalk("run --prefix out/corpus -o out -- ./server").exits(2).says("one conversation");
}

/// It hangs up on each client after one message.
const CURT: &str = r#"
#include <netinet/in.h>
#include <unistd.h>
int main(void) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(7777)};
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, (struct sockaddr *)&address, sizeof address) || listen(listener, 4))
        return 1;
    for (char line[64];;) {
        int client = accept(listener, 0, 0);
        if (read(client, line, sizeof line) > 0 && write(client, "bye\n", 4) < 0)
            shutdown(client, SHUT_RDWR);
        close(client);
    }
}
"#;

#[test]
fn a_prefix_may_end_with_a_hang_up_on_another_connection() {
    let bench = Bench::new();
    bench.write("curt.c", CURT);
    bench.compile(&bench.path("curt.c"), "address", "-o server");
    bench.write("first", "statewalk conversation 1\nsend \"a\"\n");
    bench.statewalk("run --prefix first --runs 50 -- ./server").exits(2).says("nothing can follow");
    bench.write("other", "statewalk conversation 1\nsend \"a\"\nsend 1 \"b\"\n");
    bench.write("seed", "statewalk conversation 1\nsend \"own\"\n");
    bench.statewalk("run --prefix other -i seed --seed 1 --runs 50 -o out -- ./server").exits(0);
    let corpus = bench.files("out/corpus");
    let played = "send 1 \"b\"\nopen\nsend \"own\"\n";
    assert!(corpus.iter().any(|(_, entry)| entry.ends_with(played)), "{corpus:?}");
}
