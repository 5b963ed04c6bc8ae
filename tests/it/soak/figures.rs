//! What the soak test counts and prints.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Topic {
    Writes,
    /// A write counts under each method that it took for some partition.
    Methods,
    Faults,
    /// What writes returned. Each was then tried again.
    Errors,
    Neighbours,
    Rows,
    /// The point reader's longest waits, in milliseconds.
    Waits,
}

impl Topic {
    fn heading(self) -> &'static str {
        match self {
            Self::Writes => "writes",
            Self::Methods => "by method",
            Self::Faults => "faults",
            Self::Errors => "errors",
            Self::Neighbours => "neighbours",
            Self::Rows => "rows",
            Self::Waits => "the point reader's longest wait in ms",
        }
    }
}

#[derive(Default)]
pub struct Figures(Mutex<BTreeMap<Topic, BTreeMap<String, u64>>>);

impl Figures {
    pub fn count(&self, topic: Topic, name: &str) {
        self.add(topic, name, 1);
    }

    pub fn add(&self, topic: Topic, name: &str, amount: u64) {
        self.change(topic, name, |figure| figure + amount);
    }

    pub fn note_wait(&self, name: &str, wait: Duration) {
        let millis = wait.as_millis() as u64;
        self.change(Topic::Waits, name, |longest| longest.max(millis));
    }

    pub fn get(&self, topic: Topic, name: &str) -> u64 {
        let topics = self.0.lock().unwrap();
        let figure = topics.get(&topic).and_then(|figures| figures.get(name));
        figure.copied().unwrap_or(0)
    }

    /// A line for each topic.
    pub fn table(&self) -> String {
        let mut table = String::new();
        for (topic, figures) in self.0.lock().unwrap().iter() {
            let figures: Vec<String> = figures
                .iter()
                .map(|(name, figure)| format!("{name} {figure}"))
                .collect();
            table += &format!("\n  {}: {}", topic.heading(), figures.join(", "));
        }
        table
    }

    fn change(&self, topic: Topic, name: &str, change: impl FnOnce(u64) -> u64) {
        let mut topics = self.0.lock().unwrap();
        let figures = topics.entry(topic).or_default();
        let figure = figures.entry(name.to_owned()).or_default();
        *figure = change(*figure);
    }
}
