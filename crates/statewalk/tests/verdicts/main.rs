//! What is said of a finding: that it is fixed, that it is the same bug, and nothing secret.

mod fixed;
mod identity;
mod property;
mod secrets;
#[path = "../support/mod.rs"]
mod support;

use std::fs;
use std::process::Command;

use support::{Bench, Ended};

/// A server whose `handle` has this `body`, after these `functions`.
fn server(functions: &str, body: &str) -> String {
    format!(
        "#pragma GCC diagnostic ignored \"-Wunused-parameter\"
        #pragma GCC diagnostic ignored \"-Wunused-function\"
        #include <assert.h>
        {functions}
        static const char *handle(const char *message, size_t length) {{
            {body}
            return \"ok\\n\";
        }}
        int main(void) {{ serve(handle); }}\n"
    )
}

impl Bench {
    /// Makes the folder `seeds`, with a conversation for each list of messages.
    fn seeds(&self, all: &[&[&str]]) {
        let _ = fs::remove_dir_all(self.path("seeds"));
        fs::create_dir(self.path("seeds")).unwrap();
        for (index, messages) in all.iter().enumerate() {
            let steps: String = messages.iter().map(|it| format!("send \"{it}\"\n")).collect();
            self.write(&format!("seeds/{index:02}"), &format!("statewalk conversation 1\n{steps}"));
        }
    }

    fn with(&self, variables: &[(&str, &str)], arguments: &str) -> Ended {
        self.command(arguments).envs(variables.iter().copied()).output().unwrap().into()
    }

    fn shell(&self, script: &str) -> String {
        let output = Command::new("sh").args(["-ec", script]).current_dir(self.path("")).output();
        Ended::from(output.unwrap()).exits(0).stdout
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// The values of `key` for the findings in `out`.
    fn each(&self, out: &str, key: &str) -> Vec<String> {
        let value = |finding: &serde_json::Value| finding[key].as_str().unwrap_or("none").into();
        self.status(out)["findings"].as_array().unwrap().iter().map(value).collect()
    }
}
