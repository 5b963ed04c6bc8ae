//! Writes the implementation of `Record`. It calls what `record!` calls.

use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::{DeriveInput, Generics, Ident, Result, parse_quote};

use crate::columns::{self, Column};

pub(crate) fn record(input: &DeriveInput) -> Result<TokenStream> {
    let columns = columns::of(input)?;
    let name = &input.ident;
    let generics = with_bounds(&input.generics, &columns);
    let (parameters, arguments, bounds) = generics.split_for_impl();
    let fields = columns.iter().map(field);
    let values = columns.iter().map(value);
    Ok(quote! {
        #[automatically_derived]
        impl #parameters ::pgwright::Record for #name #arguments #bounds {
            fn fields() -> ::std::vec::Vec<::pgwright::__private::Field> {
                ::std::vec![#(#fields),*]
            }

            fn write(&self, __row: &mut ::pgwright::__private::RowWriter) -> ::pgwright::Result<()> {
                #(#values)*
                ::std::result::Result::Ok(())
            }
        }
    })
}

/// The field's type is spelled out, so that the compiler points at it if it is not `ToSql`.
fn field(column: &Column<'_>) -> TokenStream {
    let Column {
        field, rust_type, ..
    } = column;
    let identifier = field.to_string();
    let rename = column.rename.iter();
    let stated_type = column.stated_type.iter();
    quote! {
        ::pgwright::__private::Field::new::<Self, #rust_type>(#identifier, |__row| &__row.#field)
            #(.named(#rename))*
            #(.stated(#stated_type))*
    }
}

fn value(column: &Column<'_>) -> TokenStream {
    let Column {
        field, rust_type, ..
    } = column;
    quote!(__row.value::<#rust_type>(&self.#field)?;)
}

/// Bounds the fields' types and not the parameters, since a skipped field need not be `ToSql`.
fn with_bounds(generics: &Generics, columns: &[Column<'_>]) -> Generics {
    let parameters: Vec<&Ident> = generics.type_params().map(|param| &param.ident).collect();
    let mut bounded = generics.clone();
    for Column { rust_type, .. } in columns {
        if mentions(rust_type.to_token_stream(), &parameters) {
            let bound = parse_quote!(#rust_type: ::pgwright::postgres_types::ToSql);
            bounded.make_where_clause().predicates.push(bound);
        }
    }
    bounded
}

fn mentions(tokens: TokenStream, names: &[&Ident]) -> bool {
    tokens.into_iter().any(|token| match token {
        TokenTree::Ident(name) => names.contains(&&name),
        TokenTree::Group(group) => mentions(group.stream(), names),
        TokenTree::Punct(_) | TokenTree::Literal(_) => false,
    })
}
