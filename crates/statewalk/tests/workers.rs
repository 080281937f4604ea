//! Several workers make one campaign.

mod support;

use support::Bench;

const LADDER: &str = r#"
static int rung;
PLANTED static const char *handle(const char *message, size_t length) {
    (void)length;
    if (rung == 0 && starts_with(message, "FIRST")) return rung++, "one\n";
    if (rung == 1 && starts_with(message, "SECOND")) return rung++, "two\n";
    if (rung == 2 && starts_with(message, "THIRD")) OVERFLOW_THE_HEAP();
    return "no\n";
}
int main(void) { serve(handle); }
"#;

#[test]
fn the_runs_are_shared_out_and_a_finding_is_reported_once() {
    let bench = Bench::with_server(LADDER);
    let run = bench.statewalk("run -j 3 --seed 1 --runs 100001 -o out -- ./server").exits(1);
    assert_eq!(run.stderr.matches("heap-buffer-overflow").count(), 1, "{}", run.stderr);
    let status = bench.status("out");
    assert_eq!((&status["runs"], &status["workers"]), (&100_001.into(), &3.into()));
    assert_eq!(bench.findings("out").len(), 1);
    bench.statewalk("replay out").exits(1);
}

#[test]
fn each_job_has_an_account_over_all_workers_and_all_parts_of_a_campaign() {
    let bench = Bench::with_server(LADDER);
    let mut before = 0;
    for _ in 0..2 {
        bench.statewalk("run -j 2 --seed 1 --runs 20000 --without sweeps -o out -- ./server");
        let status = bench.status("out");
        let jobs = status["jobs"].as_array().unwrap();
        let runs = |job: &serde_json::Value| job["runs"].as_u64().unwrap();
        let of = |name: &str| jobs.iter().find(|job| job["name"] == name).unwrap();
        assert_eq!(runs(of("sweeps")), 0);
        assert!(of("comparisons")["edges"].as_u64().unwrap() > 0, "{jobs:?}");
        // Seeds count for no job.
        let all: u64 = jobs.iter().map(runs).sum();
        assert!((before + 19_000..=before + 20_000).contains(&all), "{jobs:?}");
        before = all;
    }
}

#[test]
fn a_finding_stops_every_worker_on_request() {
    let bench = Bench::with_server(LADDER);
    bench.statewalk("run -j 2 --seed 1 --runs 2M --stop-on-finding -o out -- ./server").exits(1);
    assert!(bench.status("out")["runs"].as_u64().unwrap() < 500_000);
}

#[test]
fn a_number_of_workers_out_of_range_is_refused() {
    for count in ["0", "9999", "many"] {
        Bench::new().statewalk(&format!("run -j {count} -- ./server")).exits(2).says("or `all`");
    }
}
