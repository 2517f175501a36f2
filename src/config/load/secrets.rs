//! Our YAML keeps secrets in other files, but Flume's properties and hbase-site.xml may spell them out.

use std::sync::LazyLock;

use regex::Regex;

const SECRET: &str =
    r"(?:password|passwd|passphrase|secret|(?:secret|access|api)[._-]?key|token|credentials?|jaas\.config)";

/// Group 1 comes before a secret, and the rest of the match is the secret.
static PATTERNS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
    // A dotted key, even in a comment, and its value with any continuation lines.
    let property = format!(r"(?imR)^([ \t#!]*[\w-]+\.[\w.-]*{SECRET}[ \t]*[=: \t][ \t]*)(?:\\\r?\n|\\.|.)+");
    let site = format!(r"(?is)(<name>[^<]*{SECRET}\s*</name>.*?<value>)(?:<!\[CDATA\[.*?\]\]>|[^<])+");
    let define = format!(r"(?i)(-D[\w.-]*{SECRET}=)\S+");
    [property, site, define].map(|pattern| Regex::new(&pattern).expect("the pattern is well formed"))
});

/// Keeps the number of lines, so that problems are reported where they are in the real file.
pub(super) fn hide(text: &str) -> String {
    PATTERNS.iter().fold(text.to_owned(), |text, pattern| {
        let hidden = |found: &regex::Captures<'_>| {
            format!("{}(hidden){}", &found[1], "\n".repeat(found[0][found[1].len()..].matches('\n').count()))
        };
        pattern.replace_all(&text, hidden).into_owned()
    })
}

#[cfg(test)]
mod tests {
    use super::hide;

    #[test]
    fn secrets_are_hidden_however_they_are_written() {
        for text in [
            "a.sources.r.keystorePassword = hunter2\n",
            "# a.sources.r.keystore-password:hunter2\r\n",
            "a.sinks.k.kafka.sasl.jaas.config=Module \\\r\n  password=hunter2;\r\n",
            "-Djavax.net.ssl.keyStorePassword=hunter2",
            "<property><name>ssl.keystore.password</name>\n<value>hunter2</value></property>",
        ] {
            let shown = hide(text);
            assert!(shown.contains("(hidden)") && !shown.contains("hunter2"), "{shown}");
            assert_eq!(shown.lines().count(), text.lines().count());
        }
    }

    #[test]
    fn patterns_that_mask_secrets_stay() {
        let text = "a.sources.r.interceptors.password.searchPattern = password=\\\\S+\nmapping: {token: [audit]}\n";
        assert_eq!(hide(text), text);
    }
}
