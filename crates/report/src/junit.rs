//! Findings as JUnit's XML, which CI services show as tests.

use statewalk_campaign::{FindingFiles, Overview};

use crate::gate::{Class, IsIgnored, classified, split_transcript};
use crate::html;

/// XML has no way to write these two characters.
const UNWRITABLE: [char; 2] = ['\u{fffe}', '\u{ffff}'];

/// One test for each finding, and one for the campaign, so that a clean one is no empty report.
pub fn junit(campaign: &Overview, is_ignored: IsIgnored) -> String {
    let all = classified(campaign, is_ignored);
    let count = |is_counted: fn(Class) -> bool| all.iter().filter(|it| is_counted(it.0)).count();
    let (failures, skipped) = (count(|it| it == Class::New), count(|it| it > Class::Fixed));
    let suite = html::line(campaign.program.as_deref().unwrap_or("statewalk"));
    let seconds = campaign.status.elapsed_seconds - campaign.status.earlier_seconds;
    let totals = format!(
        "tests=\"{}\" failures=\"{failures}\" errors=\"0\" skipped=\"{skipped}\" time=\"{seconds:.3}\"",
        all.len() + 1
    );
    let cases: String = all.iter().map(|&(class, finding)| case(&suite, class, finding)).collect();
    let text = format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {totals}>\n\
         <testsuite name=\"{suite}\" {totals}>\n\
         <testcase classname=\"{suite}\" name=\"campaign\" time=\"{seconds:.3}\"/>\n\
         {cases}</testsuite>\n</testsuites>\n"
    );
    text.replace(UNWRITABLE, "?")
}

fn case(suite: &str, class: Class, finding: &FindingFiles) -> String {
    let summary = &finding.summary;
    let cause = html::line(&summary.cause.to_string());
    let body = match class {
        Class::New => {
            let steps = split_transcript(finding.transcript.as_deref().unwrap_or_default()).1;
            let text = format!("{steps}\n{}", finding.report.as_deref().unwrap_or_default());
            let (kind, history) = (html::line(&summary.cause.kind), summary.history());
            let history = history.map(|it| format!("; {it}")).unwrap_or_default();
            format!(
                "<failure type=\"{kind}\" message=\"{cause}{history}\">{}</failure>",
                html::block(&text)
            )
        }
        Class::Fixed => String::new(),
        _ => format!("<skipped message=\"{}: {cause}\"/>", class.label()),
    };
    format!(
        "<testcase classname=\"{suite}\" name=\"{}\">{body}</testcase>\n",
        html::line(&summary.id)
    )
}
