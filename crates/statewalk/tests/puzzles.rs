//! Each server in `tests/puzzles` is solved from no seed within its budget, and its finding replays.

mod support;

use std::fs;

use support::{Bench, puzzles};

fn solve(name: &str, clang: &'static str) {
    let path = ["c", "cc"].map(|ending| puzzles().join(name).with_extension(ending));
    let path = path.into_iter().find(|path| path.exists()).unwrap();
    let source = fs::read_to_string(&path).unwrap();
    let header = |key: &str| source.lines().find_map(|l| l.strip_prefix(&format!("// {key}: ")));
    let (expected, runs) = (header("expect").unwrap(), header("runs").unwrap());
    let sanitizer = header("sanitizer").unwrap_or("address");

    let bench = Bench::with_clang(clang);
    bench.compile(&path, sanitizer, "-o server");
    if let Some(library) = header("library") {
        bench.compile(&puzzles().join(library), sanitizer, "-shared -fPIC -o server.so");
    }
    let run = bench
        .statewalk(&format!("run -o out --seed 1 --runs {runs} --stop-on-finding -- ./server"));
    if expected == "none" {
        run.exits(0);
        return assert_eq!(bench.findings("out"), []);
    }
    run.exits(1).says(expected);
    let [(found, folder)] = &bench.findings("out")[..] else { panic!("more than one finding") };
    assert_eq!(found, expected);
    bench
        .statewalk(&format!("replay {folder}"))
        .exits(1)
        .says(expected)
        .says(&format!(".{}:", path.extension().unwrap().display()))
        .omits("warning");
    if let Some(technique) = header("needs") {
        let runs = runs.parse::<u64>().unwrap() * 10;
        let options = format!("--seed 1 --runs {runs} --stop-on-finding --without {technique}");
        bench.statewalk(&format!("run -o without {options} -- ./server")).exits(0);
    }
}

macro_rules! puzzles {
    ($($name:ident)*) => {
        $(#[test]
        fn $name() {
            solve(stringify!($name), "clang-14");
        })*

        #[test]
        fn no_puzzle_is_left_out() {
            for entry in fs::read_dir(puzzles()).unwrap() {
                let file = entry.unwrap().file_name().into_string().unwrap();
                let listed = |name| [$(stringify!($name)),*].contains(&name);
                assert!(file.strip_suffix(".c").or(file.strip_suffix(".cc")).is_none_or(listed), "add {file} to this list");
            }
        }
    };
}

puzzles! {
    abort clean_exit dlopen hang keyword magic_number out_of_memory own_segv_handler second_thread
    signed_overflow states_class states_defines states_enum states_ijon stdio string_keyword
    three_messages udp
}

#[test]
fn clang_19() {
    for name in ["keyword", "second_thread", "signed_overflow"] {
        solve(name, "clang-19");
    }
}
