//! A certificate's subject as Kafka spells it, which is Java's reading of RFC 2253.

use crate::der::Element;

/// Any other attribute goes by its number, with its value in hexadecimal.
const KEYWORDS: &[(&str, &str)] = &[
    ("2.5.4.3", "CN"),
    ("2.5.4.6", "C"),
    ("2.5.4.7", "L"),
    ("2.5.4.8", "ST"),
    ("2.5.4.9", "STREET"),
    ("2.5.4.10", "O"),
    ("2.5.4.11", "OU"),
    ("0.9.2342.19200300.100.1.1", "UID"),
    ("0.9.2342.19200300.100.1.25", "DC"),
];

const UTF8: u8 = 0x0c;
const PRINTABLE: u8 = 0x13;
const LATIN1: u8 = 0x14;
const IA5: u8 = 0x16;
const GENERAL: u8 = 0x1b;
const UTF16: u8 = 0x1e;

/// The parts come in the reverse of their stored order.
pub(crate) fn spell(subject: Element<'_>) -> Option<String> {
    let part = |part: Element<'_>| {
        let attributes: Option<Vec<_>> = part.children()?.into_iter().map(attribute).collect();
        Some(attributes?.join("+"))
    };
    let parts: Option<Vec<_>> = subject.children()?.into_iter().rev().map(part).collect();
    Some(parts?.join(","))
}

fn attribute(pair: Element<'_>) -> Option<String> {
    let [kind, value] = *pair.children()? else { return None };
    let number = dotted(kind.content)?;
    let keyword = KEYWORDS.iter().find(|(known, _)| *known == number).map(|(_, word)| *word);
    let spelled = keyword.and_then(|_| text(value)).map(|text| escaped(&text));
    let hex =
        || "#".to_owned() + &value.encoded.iter().map(|b| format!("{b:02x}")).collect::<String>();
    Some(format!("{}={}", keyword.unwrap_or(&number), spelled.unwrap_or_else(hex)))
}

fn dotted(identifier: &[u8]) -> Option<String> {
    let arc = |digits: &[u8]| {
        digits
            .iter()
            .try_fold(0_u128, |arc, digit| Some(arc.checked_mul(128)? | u128::from(digit & 0x7f)))
    };
    let mut arcs = identifier.split_inclusive(|digit| *digit < 0x80).map(arc);
    let first_two = arcs.next()??;
    let first = (first_two / 40).min(2);
    let start = format!("{first}.{}", first_two - first * 40);
    arcs.try_fold(start, |dotted, arc| Some(format!("{dotted}.{}", arc?)))
}

/// Nothing is replaced, so that two different names never read the same.
fn text(value: Element<'_>) -> Option<String> {
    match value.tag {
        UTF8 | PRINTABLE | IA5 | GENERAL => String::from_utf8(value.content.to_vec()).ok(),
        LATIN1 => Some(value.content.iter().copied().map(char::from).collect()),
        UTF16 => {
            let (pairs, []) = value.content.as_chunks() else { return None };
            let units = pairs.iter().copied().map(u16::from_be_bytes);
            char::decode_utf16(units).collect::<Result<_, _>>().ok()
        }
        _ => None,
    }
}

fn escaped(text: &str) -> String {
    let blank = [' ', '\r'];
    let inner =
        text.len() - text.trim_start_matches(blank).len()..text.trim_end_matches(blank).len();
    let escape = |(at, c): (usize, char)| match c {
        '\0' => r"\00".to_owned(),
        _ if r#",=+<>#;"\"#.contains(c) || !inner.contains(&at) => format!(r"\{c}"),
        _ => c.to_string(),
    };
    text.char_indices().map(escape).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::der::Certificate;

    const CN: &[u8] = &[0x55, 4, 3];
    const OU: &[u8] = &[0x55, 4, 11];
    const EMAIL: &[u8] = &[0x2a, 0x86, 0x48, 0x86, 0xf7, 0x0d, 1, 9, 1];

    type Attribute<'a> = (&'a [u8], u8, &'a [u8]);

    fn wrap(tag: u8, content: &[u8]) -> Vec<u8> {
        [&[tag, content.len() as u8], content].concat()
    }

    fn name(parts: &[&[Attribute<'_>]]) -> Vec<u8> {
        let pair = |&(kind, tag, value): &Attribute<'_>| {
            wrap(0x30, &[wrap(6, kind), wrap(tag, value)].concat())
        };
        let part =
            |part: &&[Attribute<'_>]| wrap(0x31, &part.iter().flat_map(pair).collect::<Vec<_>>());
        wrap(0x30, &parts.iter().flat_map(part).collect::<Vec<_>>())
    }

    fn spelled(parts: &[&[Attribute<'_>]]) -> String {
        spell(Element::first(&name(parts)).unwrap()).unwrap()
    }

    #[test]
    fn parts_are_reversed_and_unknown_attributes_are_numbered() {
        let both: &[Attribute<'_>] = &[(CN, UTF8, b"a"), (OU, PRINTABLE, b"b")];
        assert_eq!(spelled(&[&[(OU, UTF8, b"x")], both]), "CN=a+OU=b,OU=x");
        assert_eq!(spelled(&[&[(EMAIL, IA5, b"a@b")]]), "1.2.840.113549.1.9.1=#1603614062");
    }

    #[test]
    fn a_value_cannot_pose_as_further_parts() {
        assert_eq!(spelled(&[&[(CN, UTF8, b"a,OU=nodes")]]), r"CN=a\,OU\=nodes");
        assert_eq!(spelled(&[&[(CN, UTF8, b" a \0b\\ ")]]), r"CN=\ a \00b\\\ ");
    }

    #[test]
    fn each_kind_of_string_is_decoded_and_a_broken_one_is_not() {
        assert_eq!(spelled(&[&[(CN, LATIN1, b"\xe9")], &[(CN, UTF16, b"\0\xe9")]]), "CN=é,CN=é");
        assert_eq!(spelled(&[&[(CN, UTF8, b"\xff")]]), "CN=#0c01ff");
    }

    #[test]
    fn no_damage_to_a_name_panics_and_none_that_is_cut_short_is_read() {
        let whole = name(&[&[(CN, UTF8, b"a"), (EMAIL, IA5, b"b")], &[(OU, UTF16, b"\0c")]]);
        for at in 0..whole.len() {
            assert!(Element::first(&whole[..at]).is_none());
            for byte in 0..=u8::MAX {
                let mut damaged = whole.clone();
                damaged[at] = byte;
                _ = Element::first(&damaged).and_then(spell);
                assert!(Certificate::parse(&damaged).is_none());
            }
        }
    }
}
