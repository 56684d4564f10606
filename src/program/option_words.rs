//! The words of an option string.
//!
//! Quotes and backslashes work as in a shell, but for a character literal in a macro's value:
//! `cv::ocl` hands that to the compiler with its quotes.

const NOT_CLOSED: &str = "a quote is not closed";

pub(super) fn split(options: &str) -> Result<Vec<String>, &'static str> {
    let options = options.replace('\n', " ");
    let (mut words, mut rest) = (Vec::new(), options.trim_ascii_start());
    while !rest.is_empty() {
        let (word, after) = first_word(rest)?;
        words.push(word);
        rest = after.trim_ascii_start();
    }
    Ok(words)
}

fn first_word(text: &str) -> Result<(String, &str), &'static str> {
    let (mut word, mut characters) = (String::new(), text.chars());
    // After a shell's quote, `'a'` is one too, as in `'V='"'"'a'"'"`.
    let mut is_for_a_shell = false;
    loop {
        let rest = characters.as_str();
        if let Some(literal) = character_literal(rest)
            && !is_for_a_shell
            && word.contains('=')
        {
            word.push_str(literal);
            characters = rest[literal.len()..].chars();
            continue;
        }
        match characters.next().filter(|character| !character.is_ascii_whitespace()) {
            None => return Ok((word, rest)),
            Some('\\') => word.push(characters.next().ok_or("it ends in a loose `\\`")?),
            Some(quote @ ('\'' | '"')) => {
                is_for_a_shell = true;
                loop {
                    match characters.next().ok_or(NOT_CLOSED)? {
                        end if end == quote => break,
                        '\\' if quote == '"'
                            && characters.as_str().starts_with(['"', '\\', '$', '`']) =>
                        {
                            word.extend(characters.next());
                        }
                        other => word.push(other),
                    }
                }
            }
            Some(other) => word.push(other),
        }
    }
}

/// The literal of one character with which `text` starts: `'a'`, `'\n'`, `'\0'` or `'\x41'`.
fn character_literal(text: &str) -> Option<&str> {
    let length = match text.as_bytes().strip_prefix(b"'")? {
        [b'\\', b'x' | b'0'..=b'7', rest @ ..] => {
            2 + rest.iter().take_while(|byte| byte.is_ascii_hexdigit()).count()
        }
        [b'\\', escaped, ..] if escaped.is_ascii_graphic() => 2,
        [b'\'' | b'\\', ..] => return None,
        _ => 1,
    };
    text.get(..length + 2).filter(|literal| literal.ends_with('\''))
}

/// Text that [`split`] reads as `word`.
pub(super) fn quote(word: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_+-./:@".contains(c);
    if !word.is_empty() && word.chars().all(is_plain) {
        return word.into();
    }
    let quoted = format!("'{word}'");
    if !word.contains('\'') && character_literal(&quoted).is_none() && !word.contains('\\') {
        return quoted;
    }
    format!("\"{}\"", word.replace('\\', "\\\\").replace('"', "\\\""))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_character_in_a_value_keeps_its_quotes() {
        for literal in ["'a'", "' '", r#"'"'"#, r"'\''", r"'\\'", r"'\x41'", r"{'\0','b'}"] {
            let definition = format!("V={literal}");
            assert_eq!(split(&format!("-D {definition} -w")).unwrap(), ["-D", &definition, "-w"]);
        }
        for (text, word) in [
            ("V='1 + 2'", "V=1 + 2"),
            ("V='float'", "V=float"),
            (r#"V="a""#, "V=a"),
            (r#""V='a' + 1""#, "V='a' + 1"),
            (r#"'V='"'"'a'"'""#, "V='a'"),
            (r#"V=\"a\ b\""#, r#"V="a b""#),
            ("-I'a'", "-Ia"),
        ] {
            assert_eq!(split(text).unwrap(), [word]);
            assert_eq!(split(&quote(word)).unwrap(), [word]);
        }
        assert_eq!(split(&format!("V={}", quote("*"))).unwrap(), ["V=*"]);
    }
}
