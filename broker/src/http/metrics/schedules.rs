//! The series of every schedule, written straight as text as those of the queues are.

use metrics_exporter_prometheus::formatting::{
    write_help_line, write_metric_line, write_type_line,
};

use crate::service::{Obstacle, ScheduleInfo};

/// No less than one schedule's lines take, with names of usual length.
pub const SCHEDULE_BYTES: usize = 1 << 10;

type Line = (&'static str, &'static str, &'static str, fn(&ScheduleInfo) -> f64);

const LINES: [Line; 5] = [
    (
        "leaseq_schedule_ahead_of_clock",
        "gauge",
        "1 while the clock is behind its past times",
        |it| u8::from(it.obstacle == Some(Obstacle::Clock)).into(),
    ),
    ("leaseq_schedule_late_seconds", "gauge", "How long its next time has been due", |it| {
        it.late.as_secs_f64()
    }),
    ("leaseq_schedule_skipped_since_sent", "gauge", "Times skipped since its last message", |it| {
        if it.schedule.paused { 0.0 } else { it.schedule.history.skipped_since_sent as f64 }
    }),
    ("leaseq_schedule_paused", "gauge", "1 while it is paused", |it| {
        u8::from(it.schedule.paused).into()
    }),
    ("leaseq_schedule_sent_total", "counter", "Messages that it has sent", |it| {
        it.schedule.history.sent as f64
    }),
];
const SKIPPED: &str = "leaseq_schedule_skipped_total";

pub fn write(out: &mut String, schedules: &[ScheduleInfo]) {
    if schedules.is_empty() {
        return;
    }
    // Neither name has anything in it to escape.
    let labels = |ScheduleInfo { schedule, .. }: &ScheduleInfo| {
        [format!("schedule=\"{}\",queue=\"{}\"", schedule.name, schedule.settings.template.queue)]
    };
    for (name, kind, help, figure) in LINES {
        write_help_line(out, name, help);
        write_type_line(out, name, kind);
        for it in schedules {
            write_metric_line::<&str, _>(out, name, None, &labels(it), None, figure(it), None);
        }
    }
    write_help_line(out, SKIPPED, "Times that it has not sent");
    write_type_line(out, SKIPPED, "counter");
    for it in schedules {
        for (cause, count) in it.schedule.history.skipped_by_cause() {
            write_metric_line(out, SKIPPED, None, &labels(it), Some(("cause", cause)), count, None);
        }
    }
}
