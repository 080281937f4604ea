//! Experiments on the target in the middle of a step, which leave no trace in the run.

use statewalk_linux::control;

use crate::session::Session;

impl Session {
    /// Does `experiment`, and then puts the world and the record of the run back as they were.
    /// Only its cost remains.
    pub fn try_out<T>(&mut self, experiment: impl FnOnce(&mut Self) -> T) -> T {
        self.collect_coverage();
        let saved = self.save();
        let outside = &mut self.outside;
        let (hits, changes) = (outside.coverage.hits.len(), outside.states.changes.len());
        let lengths = [&outside.replies, &outside.output, &outside.report].map(Vec::len);
        let kept = (outside.reply_ends.clone(), outside.activity, outside.progress);
        let (cores, failed_call) = (outside.cores.take(), outside.failed_call.take());
        let traffic = (std::mem::take(&mut outside.unheard), std::mem::take(&mut self.new_dials));
        let action_log = self.action_log.take();
        let noted = (std::mem::take(&mut outside.departure), outside.journal.take());
        let logs = std::mem::take(&mut control(&mut self.machine).log_comparisons);
        let trips = std::mem::take(&mut self.machine.tripwires.are_on);
        let is_enough_reported = self.budget.is_enough_reported.take();

        let result = experiment(self);

        self.collect_coverage();
        self.rewind(&saved);
        let outside = &mut self.outside;
        outside.coverage.hits.truncate(hits);
        outside.states.changes.truncate(changes);
        let streams = [&mut outside.replies, &mut outside.output, &mut outside.report];
        streams.into_iter().zip(lengths).for_each(|(stream, length)| stream.truncate(length));
        (outside.reply_ends, outside.activity, outside.progress) = kept;
        (outside.departure, outside.journal) = noted;
        (outside.cores, outside.failed_call) = (cores, failed_call);
        (outside.unheard, self.new_dials) = traffic;
        (self.action_log, self.rewound_to) = (action_log, None);
        control(&mut self.machine).log_comparisons = logs;
        self.machine.tripwires.are_on = trips;
        self.budget.is_enough_reported = is_enough_reported;
        result
    }
}
