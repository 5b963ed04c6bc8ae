//! A mode of your own: it mirrors the input, and marks the rows that are gone in place of deleting
//! them.
//!
//! `cargo run --example soft_delete -- postgres://localhost/scratch` writes the table `members`.

use pgwright::{
    CustomMode, Error, ErrorKind, Load, Mode, ModeContext, Result, Statement, Target, Writer,
};

/// A row has a `deleted_at` for as long as the input lacks its key.
#[derive(Debug)]
pub struct SoftDelete;

impl CustomMode for SoftDelete {
    fn name(&self) -> &str {
        "soft-delete"
    }

    fn own_columns(&self) -> Option<&str> {
        Some("deleted_at timestamptz")
    }

    fn statements(&self, context: &ModeContext) -> Result<Vec<Statement>> {
        if context.key().is_empty() {
            return Err(Error::new(
                ErrorKind::InvalidOptions,
                "mode soft-delete needs a key. Give it Mode::key",
            ));
        }
        let target = context.target();
        let staging = context.staging();
        let columns = context.columns().join(", ");
        let of = |alias: &str, names: &[String]| {
            let fields = names.iter().map(|name| format!("{alias}.{name}"));
            fields.collect::<Vec<_>>().join(", ")
        };
        let matched = format!(
            "({}) = ({})",
            of("target", context.key()),
            of("source", context.key())
        );
        let old = of("target", context.columns());
        let new = of("source", context.columns());

        let mark = format!(
            "UPDATE {target} AS target SET deleted_at = now()
             WHERE deleted_at IS NULL AND NOT EXISTS (SELECT FROM {staging} AS source WHERE {matched})"
        );
        // Rows are compared as text, which also works for NULL and for types with no `=`, such as json.
        let refresh = format!(
            "UPDATE {target} AS target SET ({columns}, deleted_at) = ROW({new}, NULL)
             FROM {staging} AS source
             WHERE {matched} AND (deleted_at IS NOT NULL OR ROW({old})::text <> ROW({new})::text)"
        );
        let add = format!(
            "INSERT INTO {target} AS target ({columns})
             SELECT {new} FROM {staging} AS source
             WHERE NOT EXISTS (SELECT FROM {target} AS target WHERE {matched})"
        );
        Ok(vec![
            Statement::update(mark),
            Statement::update(refresh),
            Statement::insert(add),
        ])
    }
}

struct Member {
    id: i64,
    city: &'static str,
}
pgwright::record!(Member { id, city });

/// Loads two days of members. On the second, one has left, one has moved and one is new.
pub(crate) async fn run(url: &str) -> Result<()> {
    let writer = Writer::connect(url).await?;
    let mirror = Load::new(
        Target::new("members")?,
        Mode::custom(SoftDelete).key(["id"]),
    );
    let member = |id, city| Member { id, city };
    let monday = [member(1, "Oslo"), member(2, "Lima")];
    let tuesday = [member(2, "Quito"), member(3, "Pune")];
    for day in [monday, tuesday] {
        let rows = writer.write(&mirror, &day).await?.rows();
        println!(
            "{} are new, and {} changed or marked",
            rows.inserted(),
            rows.updated()
        );
    }
    Ok(())
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let url = std::env::args()
        .nth(1)
        .ok_or("give the URL of a database to write members in")?;
    Ok(run(&url).await?)
}
