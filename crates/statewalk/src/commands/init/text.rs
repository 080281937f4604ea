//! The text of a first statewalk.toml.

use statewalk_engine::tasks::survey::Surveyed;
use statewalk_model::text::{counted, printable_line};
use toml::Value;

use super::Tried;
use super::project::Build;

/// A file with one of these endings is taken for a configuration.
const CONFIGURATIONS: [&str; 8] =
    [".conf", ".cfg", ".cnf", ".ini", ".json", ".toml", ".yaml", ".yml"];

fn comment(text: &str) -> String {
    format!("# {}\n", printable_line(text))
}

pub fn file(build: Option<&Build>, tried: Option<&Tried>, seeds: Option<&str>) -> String {
    let mut parts =
        vec![comment("Options for statewalk. Each long option of a command is a key here.")];
    let surveyed = tried.and_then(|it| it.result.as_ref().ok());
    parts.push(match tried {
        Some(tried) => {
            about_target(surveyed) + &format!("target = {}\n", Value::from(tried.command.clone()))
        }
        None => {
            comment("The program and its arguments.")
                + &comment(r#"target = ["./server", "--port", "2121"]"#)
        }
    });
    parts.push(
        comment("Conversations to start from. `statewalk record --from 'make check' -o seeds` records your")
            + &comment("tests' traffic, and `statewalk import` reads captures.")
            + &seeds.map_or(comment(r#"seeds = ["seeds"]"#), |it| format!("seeds = [{}]\n", Value::from(it))),
    );
    parts.extend(surveyed.into_iter().flat_map(suggestions));
    parts.push(
        comment("Without this, `statewalk run` goes on until you stop it.")
            + &comment(r#"time = "10m""#),
    );
    let command = match build {
        Some(Build { file, command }) => {
            comment(&format!(
                "The project has {file}. `statewalk build` runs this with its own compilers, so"
            )) + &comment("clean first what other compilers have built.")
                + &format!("command = {}\n", Value::from(*command))
        }
        None => {
            comment("What `statewalk build` runs, with CC and CXX set to its compilers.")
                + &comment(r#"command = "make""#)
        }
    };
    parts.push(format!("[build]\n{command}{}", comment(r#"sanitizer = ["address", "undefined"]"#)));
    parts.join("\n")
}

fn about_target(surveyed: Option<&Surveyed>) -> String {
    let Some(Surveyed { role, is_instrumented, variables, .. }) = surveyed else {
        return comment("It did not start like this. `statewalk check` says why.");
    };
    let coverage = match is_instrumented {
        true => format!(
            "It has coverage, and {}.",
            counted(*variables as u64, "possible state variable")
        ),
        false => "It has no coverage or sanitizer until `statewalk build` has built it.".into(),
    };
    comment(&format!("When it was watched, its input came by {role}.")) + &comment(&coverage)
}

fn suggestions(surveyed: &Surveyed) -> Vec<String> {
    let mut parts = Vec::new();
    if let Some(first) = surveyed.other_sockets.first() {
        parts.push(
            comment(&format!("It also listens on {}.", surveyed.other_sockets.join(", ")))
                + &comment("All are fuzzed, unless you name one.")
                + &comment(&format!("listen = {}", Value::from(first.as_str()))),
        );
    }
    if surveyed.is_client || !surveyed.backends.is_empty() {
        let whom =
            if surveyed.is_client { "a server".into() } else { surveyed.backends.join(", ") };
        parts.push(
            comment(&format!(
                "It dials {whom}. statewalk answers by itself, and a real program gets further."
            )) + &comment(r#"peer = "./other-side""#),
        );
    }
    let is_configuration = |file: &&String| CONFIGURATIONS.iter().any(|it| file.ends_with(it));
    let files: Vec<_> = surveyed.files.iter().filter(is_configuration).cloned().collect();
    if !files.is_empty() {
        parts.push(
            comment("It reads this configuration. Trying other settings reaches more code, in fewer runs.")
                + &comment(&format!("vary = {}", Value::from(files))),
        );
    }
    parts
}
