//! Finds a source's files once, and keeps what is learnt of them before they are read.

use std::collections::HashMap;

use super::findings::Findings;
use super::list::{self, Found, Location};
use super::options::Options;
use super::part::Part;
use super::worker::Worker;
use crate::error::Result;
use crate::source::file_set::ListedFile;

pub(super) struct Inventory {
    locations: Vec<Location>,
    /// Kept, since a pipe can be read only once, and a checksum holds for one version of a file.
    found: Option<Found>,
    listed: Vec<ListedFile>,
    /// By position, as the next one is.
    checksums: HashMap<usize, String>,
    /// The files to read, unless that is all of them.
    pub selected: Option<Vec<usize>>,
}

impl Inventory {
    pub fn new(locations: Vec<Location>) -> Self {
        Self {
            locations,
            found: None,
            listed: Vec::new(),
            checksums: HashMap::new(),
            selected: None,
        }
    }

    /// The files to read.
    pub async fn readable(&mut self, options: &Options) -> Result<(Vec<Part>, Findings)> {
        let mut found = self.found(options).await?.clone();
        if let Some(selected) = &self.selected {
            let named_by_path = |&at: &usize| {
                let mut part = found.parts[at].clone();
                part.name.clone_from(&self.listed[at].path);
                part
            };
            found = Found {
                parts: selected.iter().map(named_by_path).collect(),
                empty_folder: None,
            };
        }
        let options = options.clone();
        Worker::once(move |outlet| list::readable(found, &options, &|| outlet.still_wanted())).await
    }

    pub async fn list(&mut self, options: &Options) -> Result<Option<Vec<ListedFile>>> {
        if self.locations.iter().any(Location::is_pipe) {
            return Ok(None);
        }
        if self.listed.is_empty() {
            let parts = self.found(options).await?.parts.clone();
            let listing = Worker::once(move |_| parts.iter().map(Part::listed).collect());
            let Some(listed) = listing.await? else {
                return Ok(None);
            };
            self.listed = listed;
        }
        Ok(Some(self.listed.clone()))
    }

    pub async fn checksums(
        &mut self,
        positions: &[usize],
        options: &Options,
    ) -> Result<Vec<String>> {
        let mut unknown = positions.to_vec();
        unknown.retain(|at| !self.checksums.contains_key(at));
        if !unknown.is_empty() {
            let all = &self.found(options).await?.parts;
            let parts: Vec<Part> = unknown.iter().map(|at| all[*at].clone()).collect();
            let computed: Vec<String> = Worker::once(move |outlet| {
                let checksum = |part: &Part| part.checksum(&|| outlet.still_wanted());
                parts.iter().map(checksum).collect()
            })
            .await?;
            self.checksums.extend(unknown.into_iter().zip(computed));
        }
        Ok(positions
            .iter()
            .map(|at| self.checksums[at].clone())
            .collect())
    }

    async fn found(&mut self, options: &Options) -> Result<&Found> {
        let found = match self.found.take() {
            Some(found) => found,
            None => {
                let locations = self.locations.clone();
                let options = options.clone();
                Worker::once(move |outlet| {
                    list::find(&locations, &options, &|| outlet.still_wanted())
                })
                .await?
            }
        };
        Ok(self.found.insert(found))
    }
}
