//! Creates or replaces a view in place.

use std::time::Instant;

use super::session::Session;
use crate::catalog;
use crate::error::{Error, ErrorKind, Result};
use crate::plan::{Effect, Step, ensure, locks};
use crate::report::Report;
use crate::sql::{CreateView, Expr, expr};
use crate::syntax::name::{GivenName, Ident};

const SAVEPOINT: &str = "pgwright_view";

/// If it fails, the transaction is as it was before, and still usable.
pub(crate) async fn view(session: &mut Session<'_>, name: &str, query: &str) -> Result<Report> {
    let (given, query, started) = (
        GivenName::parse(name)?,
        expr::statement(query, "--query")?,
        Instant::now(),
    );
    session.savepoint(SAVEPOINT).await?;
    match replace(session, &given, &query).await {
        Ok(table) => {
            session.release(SAVEPOINT).await?;
            Ok(Report::new(table, "view").since(started))
        }
        Err(error) if session.undo(SAVEPOINT).await.is_ok() => {
            Err(session.name_blockers(error, name).await)
        }
        Err(error) => Err(error),
    }
}

async fn replace(session: &mut Session<'_>, given: &GivenName, query: &Expr) -> Result<String> {
    let view = &catalog::look_up(session.client, given, false).await?.name;
    session.run(&[locks::exclusive(view)]).await?;
    let (lookup, name) = (
        catalog::look_up(session.client, &view.into(), false).await?,
        view.plainly(),
    );
    if lookup
        .table
        .as_ref()
        .is_some_and(|found| found.traits.kind != 'v')
    {
        let message =
            format!("{name} exists and is not a plain view. Drop it first, or choose another name");
        return Err(Error::unsupported(message));
    }
    session.wanted.relations = lookup
        .table
        .iter()
        .flat_map(|old| old.tree.oids())
        .collect();
    session.wanted.note(&Effect::LockTable { readers: true });
    // OR REPLACE resets the options that it is not given, security_barrier among them.
    let options = lookup
        .table
        .iter()
        .flat_map(|old| &old.traits.options)
        .filter_map(|option| option.split_once('='));
    let options: Vec<_> = options
        .map(|(option, value)| (Ident::new(option), Expr::literal(value)))
        .collect();
    let mut steps: Vec<Step> = (!lookup.schema_exists)
        .then(|| ensure::schema(&view.schema))
        .into_iter()
        .flatten()
        .collect();
    steps.push(Step::new(
        format!("define view {name}"),
        CreateView {
            view,
            options: &options,
            query,
        },
        Effect::Define,
    ));
    session
        .run(&steps)
        .await
        .map_err(|error| match error.code() {
            "42P16" => error.advise(
                ErrorKind::SchemaMismatch,
                "A view can only gain columns at its end. For any other change, drop it first",
            ),
            _ => error,
        })?;
    Ok(name)
}
