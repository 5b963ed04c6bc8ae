//! Fills in the templates in a write's options.

use std::path::Path;

use super::definition::WriteOptions;
use super::lookalikes;
use super::source::is_stdin;
use super::when::When;
use crate::error::Result;
use crate::request::variables::Variables;

impl WriteOptions {
    /// The same options with the templates filled in their SQL, files, tables, time and run id. Relative
    /// paths are taken to start at `folder`, which may be empty for the working folder.
    ///
    /// ```
    /// # use pgwright::*;
    /// let read = |json| serde_json::from_str::<WriteOptions>(json);
    /// let options = read(r#"{"table": "orders_{{ run.shop }}", "files": ["{{ run.shop }}.csv"]}"#)?;
    /// let mut variables = Variables::new();
    /// variables.set("run.shop", Some("north"))?;
    /// assert_eq!(
    ///     options.filled(&variables, "feeds")?,
    ///     read(r#"{"table": "orders_north", "files": ["feeds/north.csv"]}"#)?
    /// );
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// [`InvalidOptions`](crate::ErrorKind::InvalidOptions) for a template that [`Variables`]
    /// refuses, and for text that looks like a misspelt one while a variable goes unused.
    pub fn filled(&self, variables: &Variables, folder: impl AsRef<Path>) -> Result<Self> {
        lookalikes::check(&self.texts(), variables)?;
        self.filled_unchecked(variables, folder.as_ref())
    }

    /// For a job, whose other writes may use the other variables.
    pub(in crate::job) fn filled_unchecked(
        &self,
        variables: &Variables,
        folder: &Path,
    ) -> Result<Self> {
        let mut filled = self.clone();
        for sql in filled.sql() {
            *sql = variables.sql(sql)?;
        }
        for file in filled.files.iter_mut().filter(|file| !is_stdin(file)) {
            // A name that is not UTF-8 can only come from a shell, which has expanded it already.
            if let Some(text) = file.to_str() {
                *file = variables.path(text)?.into();
            }
            *file = folder.join(&file);
        }
        filled.table = variables.name(&self.table)?;
        if let Some(table) = &mut filled.rejects {
            *table = variables.name(table)?;
        }
        for text in filled.run_id.iter_mut().chain(&mut filled.valid_at) {
            *text = variables.text(text)?;
        }
        Ok(filled)
    }

    pub(in crate::job) fn sql_texts(&self) -> Vec<String> {
        self.clone().sql().map(std::mem::take).collect()
    }

    /// All that may hold a template.
    pub(in crate::job) fn texts(&self) -> Vec<String> {
        let mut texts = self.sql_texts();
        let paths = self.files.iter().filter_map(|file| file.to_str());
        texts.extend(paths.map(str::to_owned));
        texts.push(self.table.clone());
        let others = [&self.rejects, &self.run_id, &self.valid_at];
        texts.extend(others.into_iter().flatten().cloned());
        texts
    }

    /// Each piece of SQL that was given.
    fn sql(&mut self) -> impl Iterator<Item = &mut String> {
        let options = [
            &mut self.query,
            &mut self.r#where,
            &mut self.on,
            &mut self.order_by,
            &mut self.delete_if,
            &mut self.update_if,
            &mut self.insert_if,
            &mut self.delete_missing_if,
            &mut self.columns,
        ];
        let clauses = self.when.iter_mut().flat_map(When::sql);
        let assignments = self.update_set.iter_mut().chain(&mut self.derive);
        let values = assignments.map(|set| &mut set.expression);
        options.into_iter().flatten().chain(clauses).chain(values)
    }
}
