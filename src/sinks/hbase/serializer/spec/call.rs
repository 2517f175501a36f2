//! Flume 0.9's notation for a sink: `name("argument", 7, keyword=true)`.

#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Call {
    pub name: String,
    pub arguments: Vec<String>,
    pub keywords: Vec<(String, String)>,
}

pub(super) fn parse(text: &str) -> Result<Call, String> {
    let mut scanner = Scanner { rest: text };
    scanner.call().map_err(|expected| {
        let position = text[..text.len() - scanner.rest.len()].chars().count() + 1;
        format!("at character {position}: expected {expected}")
    })
}

/// Its errors say what was expected at the start of `rest`.
struct Scanner<'a> {
    rest: &'a str,
}

impl Scanner<'_> {
    fn call(&mut self) -> Result<Call, &'static str> {
        let mut call = Call { name: self.word().ok_or("attr2hbase(...) or hbase(...)")?, ..Call::default() };
        if !self.take('(') {
            return Err("`(`");
        }
        while !self.take(')') {
            let value = self.value()?;
            if self.take('=') {
                call.keywords.push((value, self.value()?));
            } else {
                call.arguments.push(value);
            }
            if !self.take(',') && !self.rest.starts_with(')') {
                return Err("`,` or `)`");
            }
        }
        self.take(';');
        if self.rest.trim().is_empty() { Ok(call) } else { Err("nothing after `)`") }
    }

    fn take(&mut self, mark: char) -> bool {
        self.rest = self.rest.trim_start();
        self.rest.strip_prefix(mark).map(|rest| self.rest = rest).is_some()
    }

    fn word(&mut self) -> Option<String> {
        let text = self.rest.trim_start();
        let end = text.find(|c: char| !c.is_alphanumeric() && !"_-.:".contains(c)).unwrap_or(text.len());
        self.rest = &text[end..];
        (end > 0).then(|| text[..end].to_owned())
    }

    fn value(&mut self) -> Result<String, &'static str> {
        let Some(quote) = ['"', '\''].into_iter().find(|quote| self.take(*quote)) else {
            return self.word().ok_or("an argument in quotes");
        };
        let mut value = String::new();
        loop {
            match self.character()? {
                '\\' => value.push(self.escape()?),
                character if character == quote => return Ok(value),
                character => value.push(character),
            }
        }
    }

    fn character(&mut self) -> Result<char, &'static str> {
        let character = self.rest.chars().next().ok_or("a closing quote")?;
        self.rest = &self.rest[character.len_utf8()..];
        Ok(character)
    }

    fn escape(&mut self) -> Result<char, &'static str> {
        Ok(match self.character()? {
            'b' => '\u{8}',
            'f' => '\u{C}',
            'n' => '\n',
            'r' => '\r',
            't' => '\t',
            'u' => {
                let code = self.rest.get(..4).and_then(|digits| u32::from_str_radix(digits, 16).ok());
                let character = code.and_then(char::from_u32).ok_or("a character's four hexadecimal digits")?;
                self.rest = &self.rest[4..];
                character
            }
            quoted @ ('"' | '\'' | '\\') => quoted,
            _ => return Err(r#"one of \b \f \n \r \t \uXXXX \" \' \\"#),
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn quoted_arguments_read_back_as_they_were(arguments in prop::collection::vec(r#"[a-c,()='"\\ é🌾\n]{0,8}"#, 0..6)) {
            let quoted: Vec<_> = arguments.iter().map(|argument| format!("{argument:?}")).collect();
            let call = parse(&format!(" sink ( {} ) ; ", quoted.join(" , "))).unwrap();
            prop_assert_eq!(call, Call { name: "sink".into(), arguments, keywords: Vec::new() });
        }

        #[test]
        fn any_text_is_a_call_or_an_error_with_a_position(text in r#"(s\()?[su0,()='"\\ é;]{0,12}"#) {
            match parse(&text) {
                Ok(call) => prop_assert!(text.trim_start().starts_with(&call.name)),
                Err(message) => prop_assert!(message.starts_with("at character ")),
            }
        }
    }
}
