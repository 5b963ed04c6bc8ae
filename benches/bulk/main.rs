//! Large loads through the binary, beside the SQL that people write by hand.
//!
//! `cargo bench --bench bulk -- [scale | shapes | rejects] [NAME...]`
//!
//! `scale` measures memory and growth instead, `shapes` other kinds of table, and `rejects` bad rows.
//! Each `NAME` picks
//! the workloads that have it in their names.

mod bench;
mod binary;
mod by_hand;
#[path = "../common/mod.rs"]
mod common;
mod compare;
mod contest;
mod input;
mod rejects;
mod scale;
mod shape;
mod shapes;
mod table;

use bench::Bench;
use common::Outcome;

#[tokio::main]
async fn main() -> Outcome {
    // Cargo adds `--bench`.
    let is_word = |argument: &String| !argument.starts_with("--");
    let words: Vec<String> = std::env::args().skip(1).filter(is_word).collect();
    match words.first().map(String::as_str) {
        Some("scale") => scale::run(&Bench::new(&words[1..]).await?).await,
        Some("rejects") => rejects::run(&Bench::new(&words[1..]).await?).await,
        Some("shapes") => shapes::run(&Bench::new(&words[1..]).await?).await,
        _ => compare::run(&Bench::new(&words).await?).await,
    }
}
