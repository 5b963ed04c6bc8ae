//! Has pgwright and the SQL by hand write the same file, in turns.

use std::path::Path;

use crate::bench::{self, Bench};
use crate::binary;
use crate::by_hand::ByHand;
use crate::common::{self, Outcome, median};

/// The SQL by hand makes no partition, so its table must start with all that the rows need.
#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    ByHand,
    Pgwright,
}

pub struct Contest<'a> {
    pub name: &'a str,
    /// Both sides write through it.
    pub url: &'a str,
    pub csv: &'a Path,
    pub flags: &'a [&'a str],
    pub by_hand: ByHand,
}

impl Contest<'_> {
    /// Prints the medians. `reset` makes the table `t` anew before each write.
    pub async fn run(&self, bench: &Bench, reset: impl AsyncFn(Side) -> Outcome) -> Outcome {
        let name = self.name;
        let client = common::connect(self.url).await?;
        let mut theirs = Vec::new();
        let mut ours = Vec::new();
        for _ in 0..bench::runs()? {
            reset(Side::ByHand).await?;
            theirs.push(self.by_hand.write(&client, self.csv).await?);
            let expected = checksum(bench).await?;

            reset(Side::Pgwright).await?;
            ours.push(binary::write(self.url, self.csv, self.flags)?.time);
            if checksum(bench).await? != expected {
                return Err(format!("{name}: the tables differ").into());
            }
        }
        let theirs = median(theirs);
        let ours = median(ours);
        let ratio = theirs.div_duration_f64(ours);
        println!("{name}: by hand {theirs:.2?}, pgwright {ours:.2?}, {ratio:.2} times as fast");
        Ok(())
    }
}

async fn checksum(bench: &Bench) -> Outcome<i64> {
    let query = "SELECT sum(hashtext(t::text)) FROM t";
    Ok(bench.client.query_one(query, &[]).await?.get(0))
}
