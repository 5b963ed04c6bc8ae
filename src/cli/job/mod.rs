//! Job files: several writes and views in one transaction.

mod file;
pub mod intervals;
pub mod run;
pub mod watch;

use std::collections::BTreeMap;
use std::path::PathBuf;

use pgwright::{Batch, Error, Load, Result, Source, Variables};
use serde::Deserialize;

use crate::options::WriteOptions;

pub struct Job {
    path: PathBuf,
    text: String,
    name: Option<String>,
    on_update: Vec<String>,
    /// For each `run.` name, the partition column that gives its value.
    run_mapping: BTreeMap<String, String>,
    vars: Vec<(String, String)>,
    /// Each with its line.
    writes: Vec<(usize, WriteOptions)>,
    views: Vec<(usize, View)>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct View {
    name: String,
    query: String,
}

impl Job {
    /// The file's own values, under those that the command line gives.
    fn variables(&self, given: &[crate::values::Assignment]) -> Result<Variables> {
        let mut variables = Variables::new();
        self.vars
            .iter()
            .try_for_each(|(name, value)| variables.set(&format!("vars.{name}"), Some(value)))?;
        given
            .iter()
            .try_for_each(|given| given.apply(&mut variables))?;
        Ok(variables)
    }

    fn at(&self, line: usize) -> impl Fn(Error) -> Error {
        move |error| within(format_args!("{}, line {line}", self.path.display()), &error)
    }

    /// Each write with its templates filled in, its options as `adjust` leaves them, and its line.
    fn loads(
        &self,
        variables: &Variables,
        mut adjust: impl FnMut(usize, &mut WriteOptions),
    ) -> Result<Vec<(usize, Load, Source<'static>)>> {
        let folder = self.path.parent().unwrap_or(&self.path);
        let prepare = |(position, (line, options)): (usize, &(usize, WriteOptions))| {
            let mut options = options.filled(variables, folder).map_err(self.at(*line))?;
            adjust(position, &mut options);
            Ok((
                *line,
                options.load().map_err(self.at(*line))?,
                options.source().map_err(self.at(*line))?,
            ))
        };
        self.writes.iter().enumerate().map(prepare).collect()
    }

    async fn write(
        &self,
        batch: &mut Batch,
        loads: Vec<(usize, Load, Source<'static>)>,
    ) -> Result<()> {
        for (line, load, source) in loads {
            batch.write(&load, source).await.map_err(self.at(line))?;
        }
        Ok(())
    }

    async fn define_views(&self, batch: &mut Batch, variables: &Variables) -> Result<()> {
        for (line, View { name, query }) in &self.views {
            let defined = async {
                batch
                    .view(&variables.name(name)?, &variables.sql(query)?)
                    .await
            };
            defined.await.map_err(self.at(*line))?;
        }
        Ok(())
    }
}

fn within(place: impl std::fmt::Display, error: &Error) -> Error {
    Error::new(
        error.kind(),
        format!("{place}: {}", error.message_with_flags()),
    )
}
