//! A client that makes schedules, pauses them and watches their counts.

use leaseq_client::{Client, Missed, Overlap, Result, Schedule, ScheduleSettings};
use rand::{random_ratio, seq::IndexedRandom};

use super::{
    actors::Actor,
    load::{SCHEDULED, SCHEDULED_FULL},
    origin::SCHEDULE_HEADER,
    recorder::Recorder,
};
use crate::harness::{SECOND, until};

/// How many schedules of one kind a load makes at most.
const COPIES: usize = 4;

/// Their times are evenly spaced, so that the checker can count them. A cron's are a second apart.
pub fn kinds() -> [ScheduleSettings; 5] {
    let every = |interval| ScheduleSettings::new().every(interval);
    let cron = ScheduleSettings::new().cron("* * * * * *").timezone("Europe/Berlin");
    [
        every(SECOND / 4).queue(SCHEDULED).missed(Missed::Latest).overlap(Overlap::Allow),
        every(SECOND / 10).queue(SCHEDULED).missed(Missed::Skip).overlap(Overlap::Skip),
        every(SECOND / 5).queue(SCHEDULED).missed(Missed::All).overlap(Overlap::Skip),
        every(SECOND / 10).queue(SCHEDULED_FULL).missed(Missed::Latest).overlap(Overlap::Allow),
        cron.queue(SCHEDULED_FULL).missed(Missed::All).overlap(Overlap::Allow),
    ]
}

impl Recorder {
    fn note_schedule(&self, reply: Result<Schedule>) -> Option<Schedule> {
        let shown = reply.inspect_err(|error| self.note_error(error)).ok()?;
        self.history.lock().schedules.entry(shown.name.clone()).or_default().push(shown.clone());
        Some(shown)
    }

    /// Sees that each schedule is up to date or says why not, and then pauses it for the census.
    pub async fn stop_schedules(&self, client: &Client) {
        for Schedule { name, .. } in client.schedules().await.expect("the broker is up") {
            until(&format!("{name} to catch up"), async || {
                let shown = self.note_schedule(client.resume_schedule(&name).await);
                shown.is_some_and(|it| it.late.is_zero() || it.cause.is_some())
            })
            .await;
            let paused = client.pause_schedule(&name).await.expect("the broker is up");
            self.history.lock().last_schedules.insert(name, paused);
        }
    }
}

impl Actor {
    /// A step back of the clock silences a schedule, and this then makes another beside it.
    pub async fn schedule(self, settings: ScheduleSettings) {
        let (Self { client, recorder, .. }, mut names) = (&self, Vec::new());
        while names.len() < COPIES {
            let name = format!("schedule-{}", recorder.next_tag());
            let settings = settings.clone().headers([(SCHEDULE_HEADER, &name)]);
            let create = || client.create_schedule(&name, settings.clone());
            while recorder.note_schedule(create().await).is_none() {
                if !self.goes_on_after(0..100).await {
                    return;
                }
            }
            names.push(name);
            if !self.watch(&names).await {
                return;
            }
        }
        while self.watch(&names).await {}
    }

    /// Returns when the newest is silenced by the clock, and says whether to go on.
    async fn watch(&self, names: &[String]) -> bool {
        while self.goes_on_after(100..500).await {
            let name = names.choose(&mut rand::rng()).expect("it has made one");
            let reply = if random_ratio(1, 8) {
                self.client.pause_schedule(name).await
            } else {
                self.client.resume_schedule(name).await
            };
            let cause = self.recorder.note_schedule(reply).and_then(|shown| shown.cause);
            if Some(name) == names.last() && cause.as_deref() == Some("clock") {
                return true;
            }
        }
        false
    }
}
