//! Creates or replaces a view in place.

use std::time::Instant;

use super::runner::Runner;
use super::session::Session;
use crate::catalog;
use crate::error::{Error, ErrorKind, OptionName, Result};
use crate::plan::step::{Effect, Step};
use crate::plan::{ddl, locks};
use crate::report::Report;
use crate::sql::{CreateView, Expr, expr};
use crate::syntax::name::{GivenName, Ident};

const SAVEPOINT: &str = "pgwright_view";

/// If it fails, the transaction is as it was before, and still usable.
pub(crate) async fn view(session: Session<'_>, name: &str, query: &str) -> Result<Report> {
    let started = Instant::now();
    let given = GivenName::parse(name)?;
    let query = expr::statement(query, OptionName::Query)?;
    let mut runner = Runner::execute(session);
    session.savepoint(SAVEPOINT).await?;
    match replace(&mut runner, session, &given, &query).await {
        Ok(view) => {
            session.release(SAVEPOINT).await?;
            Ok(Report::new(view, "view").since(started))
        }
        Err(error) if session.undo(SAVEPOINT).await.is_ok() => {
            runner.wanted_locks().subject = name.to_owned();
            Err(runner.name_blockers(session, error).await)
        }
        Err(error) => Err(error),
    }
}

/// Returns the view's full name.
async fn replace(
    runner: &mut Runner<'_>,
    session: Session<'_>,
    given: &GivenName,
    query: &Expr,
) -> Result<String> {
    let view = &catalog::look_up(session.connection, given, false)
        .await?
        .name;
    let name = view.plainly();
    runner.run([locks::exclusive(view)]).await?;
    let found = catalog::look_up(session.connection, &view.into(), false).await?;
    if found
        .table
        .as_ref()
        .is_some_and(|old| old.traits.kind != 'v')
    {
        return Err(Error::unsupported(format!(
            "{name} exists and is not a plain view. Drop it first, or choose another name"
        )));
    }
    runner.wanted_locks().note_target(&found);
    runner.wanted_locks().note(&Effect::LockTable);

    // OR REPLACE resets the options that it is not given, security_barrier among them.
    let options = found
        .table
        .iter()
        .flat_map(|old| &old.traits.options)
        .filter_map(|option| option.split_once('='));
    let options: Vec<_> = options
        .map(|(option, value)| (Ident::new(option), Expr::literal(value)))
        .collect();
    if found.table.is_some() {
        session.connection.expect_table_lock().await?;
    }
    let mut steps = Vec::new();
    if !found.schema_exists {
        steps.extend(ddl::create_schema(&view.schema));
    }
    steps.push(Step::new(
        format!("define view {name}"),
        CreateView {
            view,
            options: &options,
            query,
        },
        Effect::Define,
    ));
    runner
        .run(steps)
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
