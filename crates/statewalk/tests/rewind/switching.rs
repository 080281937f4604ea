//! Address spaces that use the same addresses take turns in one machine.

use std::os::unix::ffi::OsStringExt;

use statewalk_linux::{Budget, Client, Kernel, Launch, Outside, Pause, REPORT_PATH};
use statewalk_machine::Machine;

use crate::support::Bench;

const PORTS: [u16; 3] = [7001, 7002, 7003];

fn launch(bench: &Bench, ports: &[u16]) -> Launch {
    crate::build(bench, "tally");
    let path = bench.path("tally").into_os_string().into_vec();
    Launch {
        arguments: [path.clone()]
            .into_iter()
            .chain(ports.iter().map(|port| port.to_string().into()))
            .collect(),
        environment: vec![
            format!("ASAN_OPTIONS=symbolize=0:detect_leaks=0:log_path={REPORT_PATH}").into(),
        ],
        path,
        directory: b"/".to_vec(),
        user: 1000,
        group: 1000,
        seed: 0,
        clock: 0,
        variant: Default::default(),
        files: Vec::new(),
    }
}

#[test]
fn a_forked_copy_and_another_sanitized_program_alternate_with_rewinds() {
    let benches = ["clang-14", crate::support::clang::newest()].map(Bench::with_clang);
    let launches = [launch(&benches[0], &PORTS[..2]), launch(&benches[1], &PORTS[2..])];
    let (machine, outside) = (&mut Machine::new().unwrap(), &mut Outside::default());
    let mut kernel = Kernel::default();
    for launch in launches {
        kernel.launch(machine, outside, launch).unwrap();
    }
    assert_eq!(kernel.run(machine, outside, Budget::ENDLESS), Pause::Idle);
    let clients: [Client; 3] = PORTS.map(|port| {
        let endpoint =
            kernel.endpoints().into_iter().find(|endpoint| endpoint.address.port() == port);
        kernel.connect(endpoint.unwrap()).unwrap()
    });

    let mut totals = PORTS.map(i64::from);
    let mut saved = vec![(kernel.save(machine), totals)];
    for round in 0..1000usize {
        for (index, &client) in clients.iter().enumerate() {
            let byte = ((round * 7 + index) % 255 + 1) as u8;
            totals[index] += i64::from(byte);
            outside.replies.clear();
            kernel.send(client, &[byte]);
            assert_eq!(kernel.run(machine, outside, Budget::ENDLESS), Pause::Idle);
            assert_eq!(
                outside.replies,
                totals[index].to_le_bytes(),
                "round {round}, program {index}"
            );
        }
        if round % 7 == 0 {
            saved.push((kernel.save(machine), totals));
        }
        if round % 3 == 0 {
            let (earlier, then) = &saved[round * 31 % saved.len()];
            kernel.rewind(earlier, machine);
            totals = *then;
        }
    }

    // Each still has its own shadow memory.
    assert_eq!(outside.report, b"");
    for client in clients {
        outside.report.clear();
        kernel.send(client, &[0]);
        kernel.run(machine, outside, Budget::ENDLESS);
        assert!(String::from_utf8_lossy(&outside.report).contains("heap-buffer-overflow"));
    }
}
