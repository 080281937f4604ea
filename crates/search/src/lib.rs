//! Feedback, scheduling and mutation: pure, seeded and without I/O.
