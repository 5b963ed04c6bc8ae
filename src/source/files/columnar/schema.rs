//! The columns and types of several Parquet or Arrow files together.

use postgres_types::Type;

use super::file::{Opened, within};
use crate::error::{Error, OptionName, Result, message};
use crate::source::arrow::typing::{Claim, Typing};
use crate::source::encode::split_digits;
use crate::source::feed::{Origin, SourceColumn};
use crate::source::files::batch::{Batch, Kind, Span};
use crate::source::files::columns::{InputColumns, Supply, unite};
use crate::source::files::infer::Inference;
use crate::source::files::options::{Options, repeated};
use crate::source::files::part::Part;
use crate::table::types::ColumnType;

/// Within each list, a later type holds every value of an earlier one.
const WIDENING: [&[&str]; 2] = [
    &["smallint", "integer", "bigint", "numeric(20,0)"],
    &["real", "double precision"],
];

#[derive(Default)]
pub(super) struct InputSchema {
    pub columns: InputColumns,
    /// For each part, what each column holds.
    pub supplies: Vec<Vec<Supply>>,
    /// The type of each of the files' own columns, and the file that gave it.
    types: Vec<Option<(Typing, String)>>,
}

impl InputSchema {
    /// Reads every file's schema, so that a bad file is refused before any row is sent.
    pub fn new(parts: &[Part], options: &Options, go_on: &dyn Fn() -> Result<()>) -> Result<Self> {
        let mut files = Vec::new();
        let mut own = Vec::new();
        for part in parts {
            go_on()?;
            let fields = Opened::new(part)?.fields;
            let (names, types): (Vec<String>, Vec<Typing>) =
                within(part, || Typing::of_all(&fields))?
                    .into_iter()
                    .unzip();
            if let Some(name) = repeated(&names) {
                let error =
                    Error::input(format!("the file repeats the column {name:?}; rename one"));
                return Err(error.in_file(&part.name).at(&part.name));
            }
            if files.is_empty() || options.union_by_name {
                unite(&mut own, &names);
            }
            files.push((names, types));
        }
        let mut schema = Self {
            types: vec![None; own.len()],
            columns: InputColumns::new(own, parts, options)?,
            supplies: Vec::new(),
        };
        for (part, (names, types)) in parts.iter().zip(&files) {
            within(part, || {
                schema.add(part, names, types, options.union_by_name)
            })?;
        }
        Ok(schema)
    }

    fn add(
        &mut self,
        part: &Part,
        names: &[String],
        types: &[Typing],
        may_widen: bool,
    ) -> Result<()> {
        let supplies = self.columns.supplies(part, names, &[])?;
        let mut differences = Vec::new();
        let mut could_widen = true;
        for (known, supply) in self.types.iter_mut().zip(&supplies) {
            let Supply::Field(at) = *supply else { continue };
            let found = &types[at];
            let is_better = match known {
                None => true,
                // Writers such as pandas give no type to a column that is NULL throughout a file.
                Some((known, _)) if known.claim == Claim::Blank || found.claim == Claim::Blank => {
                    found.claim != Claim::Blank
                }
                Some((known, _)) if known.name == found.name => found.claim == Claim::Variant,
                Some((known, file)) => {
                    let is_wider = is_wider(found, known);
                    if !may_widen || is_wider.is_none() {
                        could_widen &= is_wider.is_some();
                        let (name, here, there) = (&names[at], &found.name, &known.name);
                        differences.push(format!("{name:?} is {here} here and {there} in {file}"));
                    }
                    is_wider == Some(true)
                }
            };
            if is_better {
                *known = Some((found.clone(), part.name.clone()));
            }
        }
        self.supplies.push(supplies);
        if differences.is_empty() {
            return Ok(());
        }
        let differences = differences.join(", ");
        let mut message = message!("{differences}; write the files separately");
        if could_widen {
            message = message!("{}, or give {}", message, OptionName::UnionByName);
        }
        Err(Error::input(message))
    }

    pub fn column(&self, at: usize) -> SourceColumn {
        match self.typing(at) {
            Some(typing) => typing.column(&self.columns.names[at]),
            None => self.columns.as_text(at),
        }
    }

    /// What a new table gives this column. The values of folders get what they would in a CSV file.
    pub fn type_name(&self, at: usize) -> String {
        if let Some(typing) = self.typing(at) {
            return typing.name.clone();
        }
        let mut inference = Inference::new(&[0], &Options::default());
        for supplies in &self.supplies {
            if let Supply::Constant(Some(value)) = &supplies[at] {
                inference.observe(&batch_of(&self.columns.names[at], value));
            }
        }
        inference.types().remove(0)
    }

    /// Refuses a folder's date such as `03-04-2026`, which the server would read by its own
    /// DateStyle.
    pub fn check_dates(&self, parts: &[Part], types: &[ColumnType]) -> Result<()> {
        for (part, supplies) in parts.iter().zip(&self.supplies) {
            for ((supply, to), name) in supplies.iter().zip(types).zip(&*self.columns.names) {
                if let Supply::Constant(Some(value)) = supply
                    && matches!(*to.base(), Type::DATE | Type::TIMESTAMP | Type::TIMESTAMPTZ)
                    && split_digits(value.as_bytes()).0.len() < 4
                {
                    let error = Error::input(format!(
                        "{}, column {name:?}: {value:?} is not a date with its year first; rename \
                         the folder, or make the column text",
                        part.name
                    ));
                    return Err(error.in_file(&part.name).in_column(name));
                }
            }
        }
        Ok(())
    }

    fn typing(&self, at: usize) -> Option<&Typing> {
        self.types.get(at)?.as_ref().map(|(typing, _)| typing)
    }
}

/// `None` unless one of the two types holds every value of the other.
fn is_wider(one: &Typing, other: &Typing) -> Option<bool> {
    WIDENING.iter().find_map(|types| {
        let rank = |typing: &Typing| types.iter().position(|name| *name == typing.name);
        Some(rank(one)? > rank(other)?)
    })
}

fn batch_of(name: &str, value: &str) -> Batch {
    Batch {
        faults: Default::default(),
        origin: Origin {
            file: None,
            unit: "row",
        }
        .into(),
        names: [name.to_owned()].into(),
        text: value.to_owned(),
        spans: vec![Span {
            start: 0,
            end: value.len() as u32,
        }],
        places: vec![1],
        rows_before: 0,
        delimiter: None,
        kinds: vec![Kind::Plain],
        lacking: Vec::new(),
    }
}
