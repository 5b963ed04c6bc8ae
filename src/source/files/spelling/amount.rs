//! Amounts of money: a number with a currency before or after it, and in brackets if negative.

const SIGNS: [char; 16] = [
    '$', '€', '£', '¥', '￥', '₹', '₩', '₽', '₺', '₪', '₫', '₱', '₴', '₦', '฿', '¤',
];
/// Any other letters beside a number are as likely a unit.
const NAMES: [&str; 40] = [
    "AED", "ARS", "AUD", "BRL", "CAD", "CHF", "CLP", "CNY", "COP", "CZK", "DKK", "EUR", "GBP",
    "HKD", "HUF", "IDR", "ILS", "INR", "JPY", "KRW", "MXN", "MYR", "NOK", "NZD", "PHP", "PLN",
    "RON", "RUB", "SAR", "SEK", "SGD", "THB", "TRY", "TWD", "USD", "ZAR", "Kč", "kr", "kr.", "zł",
];

pub(super) struct Amount {
    /// With its sign, and else as it was written.
    pub number: String,
    /// Empty for a bare number in brackets.
    pub currency: String,
}

pub(super) fn parse(value: &str) -> Option<Amount> {
    let is_digit = |c: char| c.is_ascii_digit();
    let Some((first, last)) = value.find(is_digit).zip(value.rfind(is_digit)) else {
        return zero(value);
    };
    let first = first - usize::from(value[..first].ends_with(['.', ',']));
    let mut before = without_spaces(&value[..first]);
    let mut after = without_spaces(&value[last + 1..]);
    let is_bracketed = remove(&mut before, '(');
    if is_bracketed != remove(&mut after, ')') {
        return None;
    }
    let is_negative = is_bracketed || remove(&mut before, '-') || remove(&mut before, '\u{2212}');
    if !is_negative {
        remove(&mut before, '+');
    }
    let digits = &value[first..=last];
    // In `kr.5` the point may belong to either.
    let is_clear = digits.starts_with(is_digit) || !before.ends_with(char::is_alphabetic);
    if !is_clear || !(before.is_empty() || after.is_empty()) {
        return None;
    }
    let currency = before + &after;
    let sign = if is_negative { "-" } else { "" };
    let number = format!("{sign}{digits}");
    (is_currency(&currency) || (is_bracketed && currency.is_empty()))
        .then_some(Amount { number, currency })
}

/// A spreadsheet's accounting format shows zero as `$ -`.
fn zero(value: &str) -> Option<Amount> {
    let mut currency = without_spaces(value);
    (remove(&mut currency, '-') && is_currency(&currency)).then(|| Amount {
        number: "0".to_owned(),
        currency,
    })
}

/// A sign may follow a country's letters, as in `US$` and `R$`.
fn is_currency(text: &str) -> bool {
    let is_country =
        |letters: &str| letters.len() <= 2 && letters.bytes().all(|byte| byte.is_ascii_uppercase());
    NAMES.contains(&text) || text.strip_suffix(SIGNS).is_some_and(is_country)
}

fn without_spaces(text: &str) -> String {
    text.replace(char::is_whitespace, "")
}

fn remove(text: &mut String, mark: char) -> bool {
    text.find(mark).map(|at| text.remove(at)).is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_amount_is_a_number_and_at_most_one_currency() {
        let amounts = [
            ("$1.25", "1.25", "$"),
            ("($1,182.70)", "-1,182.70", "$"),
            (" $ (5) ", "-5", "$"),
            ("-US$.5", "-.5", "US$"),
            ("€-3", "-3", "€"),
            ("1 234,50\u{a0}kr", "1 234,50", "kr"),
            ("(12)", "-12", ""),
            (" $ -  ", "0", "$"),
        ];
        for (value, number, currency) in amounts {
            let amount = parse(value).expect(value);
            assert_eq!((&*amount.number, &*amount.currency), (number, currency));
        }
        for value in [
            "12", "-", "5 KGS", "$5k", "$5€", "($5", "(-5)", "5%", "kr.5", "--$5",
        ] {
            assert!(parse(value).is_none(), "{value}");
        }
    }
}
