//! What a job remembers from one try of a transaction to the next.

use std::time::Instant;

use super::file::Job;
use crate::execute::BatchRestarts;
use crate::plan::ledger::AttemptedRun;
use crate::report::{Report, RunOrigin};
use crate::request::variables::Variables;
use crate::syntax::name::{GivenName, Ident};

/// One transaction of a job, through all its tries.
pub(super) struct Tries {
    pub restarts: BatchRestarts,
    pub origin: RunOrigin,
    /// What to record if it fails: the write that it has come to.
    pub run: AttemptedRun,
}

impl Job {
    /// `variables` and `run_id` serve to name a failure that comes before any write.
    pub(super) fn tries(
        &self,
        origin: RunOrigin,
        variables: &Variables,
        run_id: Option<String>,
    ) -> Tries {
        let writes = self
            .writes
            .iter()
            .map(|write| (&write.options.table, write.options.mode.as_str()));
        let views = self.views.iter().map(|view| (&view.name, "view"));
        let expiries = self.expiries.iter().map(|expiry| (&expiry.table, "expire"));
        let first = writes.chain(views).chain(expiries).next();
        let (table, mode) = first.expect("a job has something to run");
        let filled = variables
            .name(table)
            .and_then(|name| GivenName::parse(&name));
        let run = AttemptedRun {
            table: filled.unwrap_or_else(|_| GivenName {
                schema: None,
                name: Ident::new(table),
            }),
            report: Report {
                run_id,
                origin: origin.clone(),
                ..Report::new(String::new(), mode)
            },
            started: Instant::now(),
        };
        Tries {
            restarts: BatchRestarts::default(),
            origin,
            run,
        }
    }
}
