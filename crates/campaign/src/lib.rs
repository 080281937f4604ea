//! The campaign folder on disk and the triage of findings.
