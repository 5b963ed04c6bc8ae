//! A migration tool that adds a column and syncs reference data in one transaction of its own.
//!
//! ```sh
//! cargo run --example reference_data -- postgres://localhost/scratch           # prints the SQL to review
//! cargo run --example reference_data -- postgres://localhost/scratch --apply
//! ```

use std::error::Error;

use pgwright::tokio_postgres::{self, Client, NoTls, Transaction};
use pgwright::{Load, Mode, PRIMARY_KEY, Report, Result, Target};

const DDL: &str =
    "CREATE TABLE IF NOT EXISTS currencies (code text PRIMARY KEY, name text NOT NULL);
ALTER TABLE currencies ADD COLUMN IF NOT EXISTS decimals smallint NOT NULL DEFAULT 2;";

struct Currency {
    code: &'static str,
    name: &'static str,
    decimals: i16,
}
pgwright::record!(Currency {
    code,
    name,
    decimals
});

const CURRENCIES: &[Currency] = &[
    Currency {
        code: "EUR",
        name: "Euro",
        decimals: 2,
    },
    Currency {
        code: "JPY",
        name: "Yen",
        decimals: 0,
    },
    Currency {
        code: "KWD",
        name: "Kuwaiti dinar",
        decimals: 3,
    },
];

/// The tool's own DDL, and the write that must follow it.
async fn begin(client: &mut Client) -> Result<(Transaction<'_>, Load)> {
    let transaction = client.transaction().await?;
    transaction.batch_execute(DDL).await?;
    // The tool owns the schema, so pgwright is to change none of it.
    Ok((
        transaction,
        Load::new(
            Target::new("currencies")?.no_create(),
            Mode::sync(PRIMARY_KEY),
        ),
    ))
}

/// The whole migration as SQL, with its hazards in comments. The transaction is dropped, so nothing
/// changes.
pub(crate) async fn review(client: &mut Client) -> Result<String> {
    let (mut transaction, sync) = begin(client).await?;
    let plan = sync.plan_in(&mut transaction, CURRENCIES).await?;
    let hazards: String = plan
        .hazards()
        .iter()
        .map(|hazard| format!("-- Hazard: {}\n", hazard.message()))
        .collect();
    Ok(format!(
        "{hazards}{DDL}\n{}",
        sync.script_in(&mut transaction, CURRENCIES).await?
    ))
}

/// Runs it, unless more than one currency would go.
pub(crate) async fn apply(client: &mut Client) -> Result<Report, Box<dyn Error>> {
    let (mut transaction, sync) = begin(client).await?;
    let report = sync
        .max_delete(1)
        .write_in(&mut transaction, CURRENCIES)
        .await?;
    transaction.commit().await?;
    Ok(report)
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let url = std::env::args()
        .nth(1)
        .ok_or("give the URL of a database to write currencies in")?;
    let (mut client, connection) = tokio_postgres::connect(&url, NoTls).await?;
    tokio::spawn(connection);
    if std::env::args().any(|argument| argument == "--apply") {
        println!("{:?}", apply(&mut client).await?.rows());
    } else {
        println!("{}", review(&mut client).await?);
    }
    Ok(())
}
