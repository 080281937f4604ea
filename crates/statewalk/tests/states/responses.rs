//! Response codes as states.

use statewalk_conversation::Step;
use statewalk_model::{Run, RunOptions, Target};
use statewalk_runner::Runner;

use crate::support::Bench;
use crate::{figures, write_conversation};

/// Says back what it is sent, so a test chooses the replies. `!` makes it report a state.
const ECHO: &str = r#"
#include <statewalk.h>
static const char *handle(const char *message, size_t length) {
    if (message[0] == '!') statewalk_state("own", length);
    return message;
}
int main(int count, char **arguments) {
    if (count > 1) statewalk_state("early", arguments[1][0]);
    serve(handle);
}
"#;

#[test]
fn they_stand_in_only_where_there_is_no_other_state() {
    let bench = Bench::with_server(ECHO);
    write_conversation(&bench, "talk", &[r"220 a\r\n331 b\r\n", "!", r"530 c\r\n"]);
    let replay = |rest| bench.statewalk(&format!("replay talk {rest}"));
    replay("-- ./server").exits(0).says("~ response: 220 -> 331").omits("~ response: 530");
    replay("-- ./server early").exits(0).omits("~ response");
    replay("--block-variable own -- ./server").says("~ response: 530");
    replay("--protocol FTP -- ./server early").says("~ own: 1").says("~ response: 530");
    replay("--protocol none -- ./server").exits(0).omits("~ response");
    replay("--protocol http -- ./server").exits(0).omits("~ response");
    replay("--protocol pop3 -- ./server").exits(2).says("ssh, tftp, tls, none or auto");

    write_conversation(&bench, "alert", &[r"\x15\x03\x03\x01\x01x"]);
    bench.statewalk("replay alert -- ./server").says("~ response: 0x1500");

    bench.statewalk("run -i talk -o out --runs 2000 --seed 1 --protocol ftp -- ./server").exits(0);
    let status = bench.status("out");
    assert!(figures(&status)[2] > 4 && status["stability"] == 1.0);
    bench.statewalk("replay out/corpus/000000").says("~ response: 530");
}

#[test]
fn no_run_depends_on_an_earlier_one() {
    let bench = Bench::with_server(ECHO);
    let target = Target::new(vec![bench.path("server").into()]).unwrap();
    let mut runner = Runner::start(&target).unwrap();
    let values = |run: &Run, from: usize| -> Vec<i64> {
        run.states[run.steps[from].states.start..].iter().map(|change| change.value).collect()
    };
    let (ftp, http, options) = ("220 a\r\n", "HTTP/1.1 404 b\r\n\r\n", RunOptions::default());
    for (messages, expected) in [
        (["x", ftp, http, ftp], &[220, 220][..]),
        ([ftp, "!", ftp, ftp], &[220, 1]),
        ([http, ftp, http, "x"], &[404, 404]),
        (["x", ftp, "x", ftp], &[220, 220]),
    ] {
        let steps = messages.map(Step::send);
        let fresh = runner.run_fresh(&steps, options, false).unwrap().clone();
        assert_eq!(values(&fresh, 0), expected);
        for depth in 0..steps.len() {
            let snapshot = runner.snapshot(&steps[..depth]).unwrap();
            runner.run(&snapshot, &[Step::send(http), Step::send("!")], options);
            let run = runner.run(&snapshot, &steps[depth..], options);
            assert_eq!(values(run, 0), values(&fresh, depth), "{messages:?} from {depth}");
        }
    }
}
