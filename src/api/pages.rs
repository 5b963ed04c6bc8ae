//! Reads a long list from the server a page at a time.

use futures_util::stream::{self, Stream, TryStreamExt};

use crate::error::{Error, Result};

const PAGE_ROWS: usize = 500;

/// Which rows of a list to read, in the order of their ids.
#[derive(Clone, Copy)]
pub(crate) struct Page {
    /// The id of the last row that has been read.
    pub after: i64,
    pub limit: Option<i64>,
}

impl Page {
    pub const WHOLE: Self = Self {
        after: i64::MIN,
        limit: None,
    };
}

/// The items of all the pages. `read` gives those of one, each with its id.
///
/// A cursor would keep a transaction open for as long as the caller takes, and hold back VACUUM.
pub(crate) fn items<T, F>(read: impl Fn(Page) -> F) -> impl Stream<Item = Result<T>>
where
    F: Future<Output = Result<Vec<(i64, T)>>>,
{
    let pages = stream::try_unfold(Some(Page::WHOLE.after), move |after| {
        let limit = Some(PAGE_ROWS as i64);
        let page = after.map(|after| read(Page { after, limit }));
        async move {
            let Some(page) = page else {
                return Ok::<_, Error>(None);
            };
            let rows = page.await?;
            let last_of_full_page = rows.get(PAGE_ROWS - 1).map(|(id, _)| *id);
            let items = stream::iter(rows.into_iter().map(|(_, item)| Ok(item)));
            Ok(Some((items, last_of_full_page)))
        }
    });
    pages.try_flatten()
}
