//! Reads a struct's columns from its fields.

use syn::ext::IdentExt;
use syn::meta::ParseNestedMeta;
use syn::{Attribute, Data, DeriveInput, Error, Field, Fields, Ident, LitStr, Result, Token, Type};

/// A field that is written.
pub(crate) struct Column<'a> {
    pub field: &'a Ident,
    pub rust_type: &'a Type,
    pub rename: Option<LitStr>,
    pub stated_type: Option<LitStr>,
}

/// What a field's `#[record(...)]` attributes say.
#[derive(Default)]
struct Options {
    rename: Option<LitStr>,
    stated_type: Option<LitStr>,
    skip: Option<syn::Path>,
}

/// The error covers every field that has a fault.
pub(crate) fn of(input: &DeriveInput) -> Result<Vec<Column<'_>>> {
    let fields = named_fields(input)?;
    if let Some(attribute) = ours(&input.attrs).next() {
        let message = "`#[record(...)]` goes on a field, not on the struct";
        return Err(Error::new_spanned(attribute, message));
    }
    let mut columns = Vec::new();
    let mut faults = Vec::new();
    for field in fields {
        match column_of(field, &columns) {
            Ok(column) => columns.extend(column),
            Err(fault) => faults.push(fault),
        }
    }
    let mut faults = faults.into_iter();
    if let Some(mut first) = faults.next() {
        first.extend(faults);
        return Err(first);
    }
    if columns.is_empty() {
        let message = "a record needs at least one field that is not skipped";
        return Err(Error::new_spanned(&input.ident, message));
    }
    Ok(columns)
}

fn named_fields(input: &DeriveInput) -> Result<&Fields> {
    const NEEDS: &str = "`Record` needs a struct with named fields";
    match &input.data {
        Data::Struct(data) if matches!(data.fields, Fields::Unnamed(_)) => Err(Error::new_spanned(
            &data.fields,
            format!("{NEEDS}, since they name the columns"),
        )),
        Data::Struct(data) => Ok(&data.fields),
        Data::Enum(data) => Err(Error::new_spanned(
            data.enum_token,
            format!("{NEEDS}. For an enum that is one column's value, derive `ToSql`"),
        )),
        Data::Union(data) => Err(Error::new_spanned(data.union_token, NEEDS)),
    }
}

fn ours(attributes: &[Attribute]) -> impl Iterator<Item = &Attribute> {
    attributes
        .iter()
        .filter(|attribute| attribute.path().is_ident("record"))
}

/// `None` for a field that is skipped.
fn column_of<'a>(field: &'a Field, earlier: &[Column<'_>]) -> Result<Option<Column<'a>>> {
    let mut options = Options::default();
    for attribute in ours(&field.attrs) {
        attribute.parse_nested_meta(|option| options.add(&option))?;
    }
    if let Some(skip) = options.skip {
        let other = match (options.rename, options.stated_type) {
            (None, None) => return Ok(None),
            (Some(_), _) => "rename",
            (None, Some(_)) => "type",
        };
        let message = format!("a skipped field has no column: remove `skip` or `{other}`");
        return Err(Error::new_spanned(skip, message));
    }
    let column = Column {
        field: field.ident.as_ref().expect("the fields are named"),
        rust_type: &field.ty,
        rename: options.rename,
        stated_type: options.stated_type,
    };
    column.check_unique(earlier)?;
    Ok(Some(column))
}

impl Column<'_> {
    fn name(&self) -> String {
        match &self.rename {
            Some(name) => name.value(),
            None => self.field.unraw().to_string(),
        }
    }

    fn check_unique(&self, earlier: &[Column<'_>]) -> Result<()> {
        let name = self.name();
        let Some(first) = earlier.iter().find(|other| other.name() == name) else {
            return Ok(());
        };
        let message = format!(
            "the fields `{}` and `{}` both write the column {name:?}: rename or skip one",
            first.field, self.field
        );
        let span = self.rename.as_ref().map_or(self.field.span(), LitStr::span);
        Err(Error::new(span, message))
    }
}

impl Options {
    fn add(&mut self, option: &ParseNestedMeta<'_>) -> Result<()> {
        let path = &option.path;
        let name = path.get_ident().map(Ident::to_string).unwrap_or_default();
        let is_repeated = match name.as_str() {
            "rename" => {
                let column = text(option, r#"rename = "Order Date""#)?;
                self.rename.replace(column).is_some()
            }
            "type" => {
                let stated = text(option, r#"type = "numeric(12,2)""#)?;
                self.stated_type.replace(stated).is_some()
            }
            "skip" if option.input.is_empty() || option.input.peek(Token![,]) => {
                self.skip.replace(path.clone()).is_some()
            }
            "skip" => return Err(Error::new_spanned(path, "`skip` takes no value")),
            _ => {
                let message = "unknown option: `record` takes `rename`, `type` and `skip`";
                return Err(Error::new_spanned(path, message));
            }
        };
        if is_repeated {
            let message = format!("`{name}` is given twice for this field");
            return Err(Error::new_spanned(path, message));
        }
        Ok(())
    }
}

/// The string after an option's `=`.
fn text(option: &ParseNestedMeta<'_>, example: &str) -> Result<LitStr> {
    let message = format!("expected a string that is not empty, as in `{example}`");
    let value = option
        .value()
        .map_err(|_| Error::new_spanned(&option.path, &message))?;
    match value.parse::<LitStr>() {
        Ok(text) if text.value().is_empty() => Err(Error::new(text.span(), message)),
        Ok(text) => Ok(text),
        Err(error) => Err(Error::new(error.span(), message)),
    }
}
