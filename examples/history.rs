//! A mode of your own: a type 2 slowly changing dimension, which keeps every version of a row.
//!
//! `cargo run --example history -- postgres://localhost/scratch` writes the table
//! `customer_history`.

use pgwright::{
    CustomMode, Error, ErrorKind, Load, Mode, ModeContext, Result, Statement, Target, Writer,
};

/// Closes the current version of each row that changed, and adds the new one. A version is current
/// while its `valid_to` is NULL. Keys that the input lacks are left alone.
#[derive(Debug)]
pub struct History;

impl CustomMode for History {
    fn name(&self) -> &str {
        "history"
    }

    fn own_columns(&self) -> Option<&str> {
        Some("valid_from timestamptz NOT NULL, valid_to timestamptz")
    }

    fn statements(&self, context: &ModeContext) -> Result<Vec<Statement>> {
        if context.key().is_empty() {
            return Err(Error::new(
                ErrorKind::InvalidOptions,
                "mode history needs a key. Give it Mode::key",
            ));
        }
        let target = context.target();
        let staging = context.staging();
        let columns = context.columns().join(", ");
        let of = |alias: &str, names: &[String]| {
            names
                .iter()
                .map(|name| format!("{alias}.{name}"))
                .collect::<Vec<_>>()
                .join(", ")
        };
        let same_key = |alias| {
            format!(
                "({}) = ({})",
                of(alias, context.key()),
                of("source", context.key())
            )
        };
        let old = of("target", context.columns());
        let new = of("source", context.columns());
        let matched = same_key("target");
        let earlier = same_key("earlier");

        // Rows are compared as text, which also works for NULL and for types with no `=`, such as
        // json. The time is not now(): a write that waited for another may have begun before it.
        let close = format!(
            "UPDATE {target} AS target SET valid_to = statement_timestamp()
             FROM {staging} AS source
             WHERE {matched} AND target.valid_to IS NULL AND ROW({old})::text <> ROW({new})::text"
        );
        // A version begins at the instant when the one before it ended.
        let open = format!(
            "INSERT INTO {target} AS target ({columns}, valid_from)
             SELECT {new}, coalesce(
                 (SELECT max(earlier.valid_to) FROM {target} AS earlier WHERE {earlier}), statement_timestamp())
             FROM {staging} AS source
             WHERE NOT EXISTS (SELECT FROM {target} AS earlier WHERE {earlier} AND earlier.valid_to IS NULL)"
        );
        Ok(vec![Statement::update(close), Statement::insert(open)])
    }
}

struct Customer {
    id: i64,
    city: &'static str,
}
pgwright::record!(Customer { id, city });

/// Loads two days of customers. On the second, one has moved and one is new.
pub(crate) async fn run(url: &str) -> Result<()> {
    let writer = Writer::connect(url).await?;
    let history = Load::new(
        Target::new("customer_history")?,
        Mode::custom(History).key(["id"]),
    );
    let customer = |id, city| Customer { id, city };
    let monday = vec![customer(1, "Oslo"), customer(2, "Lima")];
    let tuesday = vec![
        customer(1, "Oslo"),
        customer(2, "Quito"),
        customer(3, "Pune"),
    ];
    for day in [monday, tuesday] {
        let rows = writer.write(&history, &day).await?.rows();
        println!(
            "versions opened: {}, closed: {}",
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
        .ok_or("give the URL of a database to write customer_history in")?;
    Ok(run(&url).await?)
}
