//! Writes the implementation of `Record`. It calls what `record!` calls.

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{DeriveInput, Generics, Ident, Result, parse_quote};

use crate::columns::{self, Column};

pub(crate) fn record(input: &DeriveInput) -> Result<TokenStream> {
    let columns = columns::of(input)?;
    let name = &input.ident;
    let generics = with_bounds(&input.generics, &columns);
    let (parameters, arguments, bounds) = generics.split_for_impl();
    let row = Ident::new("__row", Span::mixed_site());
    let this = Ident::new("__record", Span::mixed_site());
    let fields = columns.iter().map(|column| field(column, &this));
    let values = columns.iter().map(|column| {
        let field = column.field;
        quote_spanned!(column.rust_type.span()=> #row.value(&#this.#field)?;)
    });
    Ok(quote! {
        #[automatically_derived]
        impl #parameters ::pgwright::Record for #name #arguments #bounds {
            fn fields() -> ::std::vec::Vec<::pgwright::__private::Field> {
                ::std::vec![#(#fields),*]
            }

            fn write(&self, #row: &mut ::pgwright::__private::RowWriter) -> ::pgwright::Result<()> {
                let #this = self;
                #(#values)*
                ::std::result::Result::Ok(())
            }
        }
    })
}

/// The code has the span of the field's type, so the compiler points there if it is not `ToSql`.
fn field(column: &Column<'_>, this: &Ident) -> TokenStream {
    let field = column.field;
    let identifier = field.to_string();
    let rename = column.rename.iter();
    let stated_type = column.stated_type.iter();
    quote_spanned! {column.rust_type.span()=>
        ::pgwright::__private::Field::new(#identifier, |#this: &Self| &#this.#field)
            #(.named(#rename))*
            #(.stated(#stated_type))*
    }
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
