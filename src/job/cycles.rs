//! Refuses jobs that would trigger each other for ever.

use super::file::Job;
use crate::api::writer::Writer;
use crate::error::{Error, Result};

/// A job, with the full names of the tables that it watches and of those that it writes.
struct Node<'a> {
    name: &'a str,
    watches: Vec<String>,
    writes: Vec<String>,
}

impl<'a> Node<'a> {
    async fn of(job: &'a Job, writer: &Writer) -> Result<Self> {
        let mut watches = Vec::new();
        for table in &job.on_update {
            watches.push(writer.full_name(table).await?);
        }
        let variables = job.variables()?;
        let mut writes = Vec::new();
        for write in &job.writes {
            // A name that needs `run.` values cannot be known until there is an event.
            if let Ok(table) = variables.name(&write.options.table) {
                writes.push(writer.full_name(&table).await?);
            }
        }
        Ok(Self {
            name: job.name().unwrap_or_default(),
            watches,
            writes,
        })
    }

    fn triggers(&self, other: &Self) -> bool {
        let mut writes = self.writes.iter();
        writes.any(|table| other.watches.contains(table))
    }
}

pub(super) async fn refuse_cycles(jobs: &[Job], writer: &Writer) -> Result<()> {
    let mut nodes = Vec::new();
    for job in jobs {
        nodes.push(Node::of(job, writer).await?);
    }
    let names = in_cycles(nodes);
    if names.is_empty() {
        return Ok(());
    }
    Err(Error::invalid_options(format!(
        "these jobs form a cycle, and would run for ever: {}",
        names.join(", ")
    )))
}

/// A job that nothing triggers, or that triggers nothing, is in no cycle. This takes such jobs away
/// until none is left, and names the rest.
fn in_cycles(mut nodes: Vec<Node<'_>>) -> Vec<&str> {
    while let Some(position) = nodes.iter().position(|node| is_an_end(node, &nodes)) {
        nodes.remove(position);
    }
    nodes.iter().map(|node| node.name).collect()
}

fn is_an_end<'a>(node: &Node<'a>, nodes: &[Node<'a>]) -> bool {
    let is_triggered = nodes.iter().any(|other| other.triggers(node));
    let triggers = nodes.iter().any(|other| node.triggers(other));
    !is_triggered || !triggers
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each job is named for the table that it watches, and then the one that it writes.
    fn cycles(jobs: &[&'static str]) -> Vec<&'static str> {
        let node = |name: &&'static str| Node {
            name,
            watches: vec![name[..1].to_owned()],
            writes: vec![name[1..].to_owned()],
        };
        in_cycles(jobs.iter().map(node).collect())
    }

    #[test]
    fn only_the_jobs_of_a_cycle_are_named() {
        assert!(cycles(&["ab", "bc", "ac"]).is_empty());
        assert_eq!(cycles(&["aa"]), ["aa"]);
        assert_eq!(cycles(&["ab", "bc", "cb", "cd"]), ["bc", "cb"]);
    }
}
