//! Puts the same questions to `java.util.regex` and to millrace.

use std::fmt::Write as _;
use std::io::{BufRead, BufReader, Seek, Write};
use std::process::{Command, Stdio};

use millrace::java::regex::{Captures, Regex, ReplaceError, Replacement};

pub struct Case {
    pub pattern: String,
    pub replacement: &'static str,
    pub texts: Vec<String>,
}

/// What millrace refuses on purpose although Java takes it. See docs/reference/regex.md.
const OWN_REFUSALS: [&str; 4] = ["is not supported", "Java misses matches", "`&&` needs", "write this `&`"];

/// Fails if any answer differs, or if more than a third of the texts could not be compared.
pub fn compare(cases: &[Case]) {
    let mut questions = tempfile::tempfile().unwrap();
    for case in cases {
        let fields = [case.pattern.as_str(), case.replacement].into_iter().chain(case.texts.iter().map(String::as_str));
        writeln!(questions, "{}", fields.map(hex::encode).collect::<Vec<_>>().join("\t")).unwrap();
    }
    questions.rewind().unwrap();
    let mut java = Command::new("java")
        .args(["-XX:TieredStopAtLevel=1", concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/oracle/RegexOracle.java")])
        .stdin(questions)
        .stdout(Stdio::piped())
        .spawn()
        .expect("these tests need JDK 17's `java`");
    let mut tally = Tally::default();
    for (case, answers) in cases.iter().zip(BufReader::new(java.stdout.take().unwrap()).lines()) {
        tally.check(case, &answers.unwrap());
    }
    assert!(java.wait().unwrap().success());

    let Tally { agreed, mut differences } = tally;
    let asked: usize = cases.iter().map(|case| case.texts.len()).sum();
    println!("{} patterns: {agreed} of {asked} texts agree, {} differ", cases.len(), differences.len());
    differences.sort_by_key(String::len);
    differences.truncate(15);
    assert!(differences.is_empty(), "{}", differences.join("\n"));
    assert!(agreed * 3 > asked * 2);
}

#[derive(Default)]
struct Tally {
    agreed: usize,
    differences: Vec<String>,
}

impl Tally {
    fn check(&mut self, case: &Case, answers: &str) {
        let pattern = &case.pattern;
        match (Regex::new(pattern), answers == "refused") {
            (Err(_), true) => self.agreed += case.texts.len(),
            (Err(error), false) if OWN_REFUSALS.iter().any(|reason| error.reason.contains(reason)) => {}
            (Err(error), false) => self.differences.push(format!("{pattern:?}: only millrace refuses it: {error}")),
            (Ok(_), true) => self.differences.push(format!("{pattern:?}: only Java refuses it")),
            (Ok(regex), false) => {
                let replacement = Replacement::parse(case.replacement, &regex).unwrap();
                for (text, javas) in case.texts.iter().zip(answers.split('\t')).filter(|pair| pair.1 != "unknown") {
                    let ours = describe(&regex, &replacement, text).unwrap_or_else(|error| error.to_string());
                    if ours == javas {
                        self.agreed += 1;
                    } else {
                        let same = ours.bytes().zip(javas.bytes()).take_while(|(one, other)| one == other).count();
                        let [ours, javas] = [&ours, javas].map(|answer| &answer[same.saturating_sub(40)..]);
                        let text: String = text.chars().take(200).collect();
                        self.differences
                            .push(format!("{pattern:?} on {text:?}\n  Java {javas:.80}\n  ours {ours:.80}"));
                    }
                }
            }
        }
    }
}

/// The same words as `RegexOracle.describe`.
fn describe(regex: &Regex, replacement: &Replacement, text: &str) -> Result<String, ReplaceError> {
    // The position in UTF-16 units of each byte.
    let mut units = vec![0];
    for character in text.chars() {
        units.extend(std::iter::repeat_n(units[units.len() - 1] + character.len_utf16(), character.len_utf8()));
    }
    let ends = |part: &str| {
        let start = part.as_ptr().addr() - text.as_ptr().addr();
        (units[start], units[start + part.len()])
    };
    let groups = |found: Captures| {
        let spans = (0..=regex.group_count()).map(|group| found.get(group).map(ends));
        let spans: String =
            spans.map(|span| span.map_or(",-".into(), |(start, end)| format!(",{start}:{end}"))).collect();
        format!(" @{}{spans}", units[found.range().start])
    };

    let found = regex.captures_iter(text).map(|found| found.map(groups)).collect::<Result<String, _>>()?;
    let whole = regex.whole_captures(text)?.map(groups).unwrap_or_default();
    assert_eq!(regex.is_match(text)?, !found.is_empty(), "{regex:?} on {text:?}");
    assert_eq!(regex.is_whole_match(text)?, !whole.is_empty(), "{regex:?} on {text:?}");
    let mut answer = format!("find{found} whole{whole}");
    for limit in [-1, 0, 2] {
        answer.push_str(" split");
        for (start, end) in regex.split(text, limit)?.into_iter().map(ends) {
            write!(answer, " {}", end - start).unwrap();
        }
    }
    let mut replaced = String::new();
    let matched = regex.replace_all(text, replacement, &mut replaced, usize::MAX)?;
    Ok(format!("{answer} replace {}", hex::encode(if matched { &replaced } else { text })))
}
