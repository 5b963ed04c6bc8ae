//! The macro behind `#[derive(pgwright::Record)]`. Use it through pgwright's `derive` feature.

mod columns;
mod expand;
#[cfg(test)]
mod tests;

use proc_macro::TokenStream;

/// It needs pgwright's `derive` feature.
#[proc_macro_derive(Record, attributes(record))]
pub fn derive_record(input: TokenStream) -> TokenStream {
    syn::parse(input)
        .and_then(|input| expand::record(&input))
        .unwrap_or_else(syn::Error::into_compile_error)
        .into()
}
