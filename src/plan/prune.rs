//! Lets Postgres skip the partitions that a join cannot match. It prunes on constants, never on a join.

use super::draft::{Draft, Route};
use crate::sql::{Bound, Datum, Expr};
use crate::table::PartitionStrategy;

/// Past this many, the terms cost more than the partitions that they save.
const MOST_TERMS: usize = 64;

/// True for every row of `target` that shares its key with a staged row, if the survey says that much.
pub(super) fn to_arrivals(draft: &Draft<'_>) -> Option<Expr> {
    let (tree, intent) = (&draft.table.tree, draft.intent);
    // A script may run on other rows than the survey saw.
    let arrivals = draft
        .found
        .arrivals
        .as_ref()
        .filter(|_| tree.is_partitioned() && !draft.is_script())?;
    let mut terms = Vec::new();
    for Route { stops, values } in arrivals {
        for leaf in stops {
            let levels = tree.path(*leaf).into_iter().map_while(|(at, child)| {
                let key = &tree.keys[at];
                let in_key = |column| intent.key.pairs().any(|pair| pair == (column, column));
                let columns = key
                    .parts
                    .iter()
                    .map(|part| part.column.as_ref().filter(|column| in_key(*column)));
                let columns: Vec<Expr> = columns
                    .map(|column| Some(Expr::field("target", column?)))
                    .collect::<Option<_>>()?;
                Some(match key.strategy {
                    PartitionStrategy::List => key.inside(
                        &Bound::List(vec![Datum::of(values[at].as_deref())]),
                        &columns,
                    ),
                    _ => key.inside(&child.bound, &columns),
                })
            });
            terms.push(Expr::all(levels));
        }
    }
    terms.sort();
    terms.dedup();
    (terms.len() <= MOST_TERMS && !terms.contains(&Expr::word("true"))).then(|| Expr::any(terms))
}
