//! Each server in `tests/puzzles` is solved within its budget, and its finding replays.

mod support;

use std::fs;

use support::native::Natively;
use support::{Bench, Ended, puzzles};

fn solve(name: &str, clang: &'static str) {
    let path = ["c", "cc"].map(|ending| puzzles().join(name).with_extension(ending));
    let path = path.into_iter().find(|path| path.exists()).unwrap();
    let source = fs::read_to_string(&path).unwrap();
    let header = |key: &str| source.lines().find_map(|l| l.strip_prefix(&format!("// {key}: ")));
    let (expected, runs) = (header("expect").unwrap(), header("runs").unwrap());
    let sanitizer = header("sanitizer").unwrap_or("address");

    let bench = Bench::with_clang(clang);
    bench.compile(&path, sanitizer, &format!("-o server {}", header("flags").unwrap_or_default()));
    let peer = header("peer").map(|peer| ["--peer", peer]);
    if peer.is_some() {
        bench.compile_plain(&path, "plain");
    }
    if let Some(library) = header("library") {
        bench.compile(&puzzles().join(library), sanitizer, "-shared -fPIC -o server.so");
    }
    let mut own = header("options").unwrap_or_default().to_owned();
    let seeds = source.lines().filter_map(|line| line.strip_prefix("// seed: "));
    for (number, steps) in seeds.enumerate() {
        let steps = steps.replace("\"; ", "\"\n");
        bench.write(&format!("seed{number}"), &format!("statewalk conversation 1\n{steps}"));
        own += &format!(" -i seed{number}");
    }
    let fuzz = |options: &str, peer: Option<[&str; 2]>| {
        let mut command = bench.command(&format!("run --seed 1 --stop-on-finding {own} {options}"));
        command.args(header("rule").iter().flat_map(|rule| ["--rule", rule]));
        Ended::from(command.args(peer.iter().flatten()).args(["--", "./server"]).output().unwrap())
    };
    let run = fuzz(&format!("-o out --runs {runs}"), peer);
    if expected == "none" {
        run.exits(0);
        return assert_eq!(bench.findings("out"), []);
    }
    run.exits(1).says(expected);
    let [(found, folder)] = &bench.findings("out")[..] else { panic!("more than one finding") };
    assert_eq!(found, expected);
    for _ in 0..10 {
        // A cause other than the saved one would bring a warning.
        bench
            .statewalk(&format!("replay {folder}"))
            .exits(1)
            .says(expected)
            .says(&format!(".{}:", path.extension().unwrap().display()))
            .omits("warning");
    }
    let natively = match (header("depends"), header("natively")) {
        (None | Some("nothing"), None) => Natively::Reproduces,
        (Some(on), Some("reproduces")) => Natively::ReproducesDespite(on),
        (Some(on), Some("does not reproduce")) => Natively::DoesNotReproduce(on),
        (Some(on), Some("may reproduce")) => Natively::MayReproduce(on),
        (Some(on), Some("is not played")) => Natively::IsNotPlayed(on),
        (None, Some("needs statewalk")) => Natively::NeedsStatewalk,
        other => panic!("`depends` and `natively` go together, as puzzle.h says: {other:?}"),
    };
    bench.assert_native(folder, expected, natively);
    let ten_times = format!("-o other --runs {}", runs.parse::<u64>().unwrap() * 10);
    if let Some(technique) = header("needs") {
        fuzz(&format!("{ten_times} --without {technique}"), peer).exits(0);
    } else if let Some(peer) = peer {
        bench.statewalk(&format!("replay {folder}/edits")).exits(1).says(expected);
        let live = bench.command("check").args(peer).args(["--", "./server"]).output().unwrap();
        let live = Ended::from(live).exits(0).stdout;
        let sent: Vec<_> =
            live.lines().filter_map(|line| line.strip_prefix("  to the target: ")).collect();
        assert!(sent.len() >= 2, "{live}");
        bench.write("recording", &format!("statewalk conversation 1\n{}", sent.join("\n")));
        fuzz(&format!("{ten_times} -i recording"), None).exits(0);
        fs::remove_file(bench.path("plain")).unwrap();
        bench.statewalk(&format!("replay {folder}")).exits(1).says(expected);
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
    abort backend checksum clean_exit client dlopen failing_call fields flights handshake hang
    hash_table keyword libfuzzer magic_number nonces out_of_memory own_segv_handler race reconnect
    remote_client second_socket second_thread served_file short_write signed_overflow split_read
    states_bits states_class states_defines states_enum states_handler states_ijon states_local
    stdio string_keyword three_messages timeout
    transplant two_clients udp
    amplify_memory amplify_pairs disclose_heap disclose_stack exit_deaf exit_fatal inject_bare
    inject_quoted leak_child leak_descriptor leak_error_path leak_ring reload rule_login rule_shared
    traverse_read traverse_write unserved_slot unserved_watch
    aged_archive descriptor_crowd descriptor_sessions table_full table_keys
    encoded_base64 encoded_hex encoded_mask encoded_percent encoded_stream
}

#[test]
fn newest_clang() {
    for name in ["keyword", "second_thread", "signed_overflow"] {
        solve(name, support::clang::newest());
    }
}
