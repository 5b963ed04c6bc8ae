//! The steps of the demo.

use pgwright::ErrorKind;

pub const TABLE: &str = "pgwright_demo.orders";

pub struct Step {
    pub title: &'static str,
    pub file: &'static str,
    pub csv: &'static str,
    pub flags: &'static [&'static str],
    /// How the step is meant to fail.
    pub refusal: Option<ErrorKind>,
}

/// The table never holds more than the ten rows that a description shows.
pub const STEPS: &[Step] = &[
    Step {
        title: "The first write creates the table, with its types, its key and a partition for each day.",
        file: "first.csv",
        csv: "id,dt,item,qty\n1,2026-03-01,kettle,1\n2,2026-03-01,mug,4\n3,2026-03-02,teapot,1\n",
        flags: &["--mode", "upsert", "--key", "id,dt", "--partition-by", "dt"],
        refusal: None,
    },
    Step {
        title: "append, the default, adds rows. A new day gets a new partition.",
        file: "more.csv",
        csv: "id,dt,item,qty\n4,2026-03-02,spoon,6\n5,2026-03-03,tray,1\n",
        flags: &[],
        refusal: None,
    },
    Step {
        title: "upsert updates by key and inserts the rest. A row that would stay the same is not rewritten.",
        file: "fixes.csv",
        csv: "id,dt,item,qty\n1,2026-03-01,kettle,1\n2,2026-03-01,mug,6\n6,2026-03-03,jug,2\n",
        flags: &["--mode", "upsert"],
        refusal: None,
    },
    Step {
        title: "overwrite --where replaces the rows that the condition picks, and leaves the rest.",
        file: "day.csv",
        csv: "id,dt,item,qty\n3,2026-03-02,teapot,2\n",
        flags: &["--mode", "overwrite", "--where", "dt = '2026-03-02'"],
        refusal: None,
    },
    Step {
        title: "recreate-partition replaces whichever partitions the input has rows for.",
        file: "late.csv",
        csv: "id,dt,item,qty\n7,2026-03-03,bowl,3\n8,2026-03-04,plate,8\n",
        flags: &["--mode", "recreate-partition"],
        refusal: None,
    },
    Step {
        title: "merge matches on any columns, so order 3 can move to another day. Only a clause deletes.",
        file: "changes.csv",
        csv: "id,dt,item,qty\n3,2026-03-04,teapot,2\n7,2026-03-03,bowl,0\n",
        flags: &[
            "--mode",
            "merge",
            "--key",
            "id",
            "--delete-if",
            "source.qty = 0",
        ],
        refusal: None,
    },
    Step {
        title: "sync makes the table match the input, touching only what differs. Some tools call it MERGE.",
        file: "all.csv",
        csv: "id,dt,item,qty\n1,2026-03-01,kettle,1\n3,2026-03-04,teapot,2\n8,2026-03-04,plate,12\n",
        flags: &["--mode", "sync"],
        refusal: None,
    },
    Step {
        title: "A write happens whole or not at all. This one fails on its last row, and changes nothing.",
        file: "broken.csv",
        csv: "id,dt,item,qty\n9,2026-03-05,cup,2\n10,2026-03-05,saucer,two\n",
        flags: &["--mode", "overwrite"],
        refusal: Some(ErrorKind::InvalidInput),
    },
    Step {
        title: "With the row mended, overwrite leaves the table holding exactly the input.",
        file: "mended.csv",
        csv: "id,dt,item,qty\n9,2026-03-05,cup,2\n10,2026-03-05,saucer,2\n",
        flags: &["--mode", "overwrite"],
        refusal: None,
    },
];
