//! Large loads through the binary, beside the SQL that people write by hand.
//!
//! `cargo bench --bench bulk -- [scale | shapes] [NAME...]`
//!
//! `scale` measures memory and growth instead, and `shapes` other kinds of table. Each `NAME` picks
//! the workloads that have it in their names.

mod bench;
mod binary;
mod by_hand;
#[path = "../common/mod.rs"]
mod common;
mod compare;
mod contest;
mod input;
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
        Some("shapes") => shapes::run(&Bench::new(&words[1..]).await?).await,
        _ => compare::run(&Bench::new(&words).await?).await,
    }
}
