//! Random patterns, and texts from the same few characters so that they often match.

use fastrand::Rng;

use crate::oracle::Case;

const CHARACTERS: &str = r"a a a a b b b c A B 1 - _ é É k \n \r \x20 . . \. \w \W \d \s \S \h \v \R \u0301 \x{1F980}";
const CLASSES: &str = r"[ab] [^a] [a-c] [^\n] [A-b] [\w&&[^b]] [^\s\d] [à-ÿ] [a[B1]] \p{L} \p{Lu} \P{Alpha} \p{Lower}";
const ANCHORS: &str = r"^ ^ $ $ $ \b \b \B \A \z \Z";
const QUANTIFIERS: &str = "? ? * * + + {2} {0} {1} {0,1} {0,2} {1,3} {2,}";
const FLAGS: &str = "i iu m m s d md U iU x -i";
/// Pieces of syntax, to be thrown together with no regard for grammar.
const SCRAPS: &str = r"a b c A 1 2 0 7 , - - ^ $ . | ( ( ) ) ) (?: (?<n> (?<1> (? (?i) (?x) (?x) (?-x) (?= (?<= [ [ [ ] ] ] [^ & && { } {1} {1,2} {2,1} * + ? # < > : = ! \ \\ \Q \Q \E \E \x \x61 \x{62} \u0061 \uD83E \uDD80 \0 \0141 \cJ \c \1 \2 \k<n> \d \v \p \pL \p{ \b \e \y \- \] \X";

pub struct Generator(pub Rng);

impl Generator {
    fn pick(&mut self, words: &'static str) -> &'static str {
        self.0.choice(words.split(' ').collect::<Vec<_>>()).unwrap()
    }

    fn one_in(&mut self, odds: u8) -> bool {
        self.0.u8(..odds) == 0
    }

    /// A pattern that follows the grammar. One that is not `fancy` mostly runs on the automaton.
    pub fn grammatical(&mut self, fancy: bool) -> Case {
        let flags = if self.one_in(3) { format!("(?{})", self.pick(FLAGS)) } else { String::new() };
        let depth = self.0.u8(..4);
        let pattern = flags + &self.choice(depth, fancy);
        // With a surrogate pair in the pattern, Java mismeasures a lookbehind that has no bound.
        let pattern = if pattern.contains("(?<") { pattern.replace("1F980", "61") } else { pattern };
        self.case(
            pattern,
            &["aab", "aaabbc ", "abAB1-_ \n", "ab\r\n", "aabé É\u{301}\u{212a}k\n\u{85}\u{2028}", "ab🦀𝐀 "],
        )
    }

    pub fn jumbled(&mut self) -> Case {
        let (open, close) = if self.one_in(3) { ("[", "]") } else { ("", "") };
        let scraps = (0..self.0.u8(1..8)).map(|_| if self.one_in(15) { self.pick("\n \t") } else { self.pick(SCRAPS) });
        let pattern = format!("{open}{}{close}", scraps.collect::<String>());
        self.case(pattern, &["ab1", "abcA012,-^&[]{}\\#<>:=! \t\n\x0b"])
    }

    fn case(&mut self, pattern: String, alphabets: &[&str]) -> Case {
        // These let Java look at half of a surrogate pair.
        let sees_halves = ["(?<=", "(?<!", r"\B", r"\b", r"\G"].iter().any(|part| pattern.contains(part))
            || (pattern.contains("(?i") && (pattern.contains(r"\1") || pattern.contains(r"\2")));
        let alphabets: Vec<_> = alphabets.iter().filter(|letters| !(sees_halves && letters.contains('🦀'))).collect();
        let texts = (0..8).map(|_| {
            let letters: Vec<char> = self.0.choice(&alphabets).unwrap().chars().collect();
            (0..self.0.u8(..12)).map(|_| *self.0.choice(&letters).unwrap()).collect()
        });
        Case { texts: texts.collect(), replacement: r"<$0\$>", pattern }
    }

    fn choice(&mut self, depth: u8, fancy: bool) -> String {
        let options = if self.one_in(3) { self.0.u8(2..4) } else { 1 };
        let mut sequence = || {
            let length = if self.one_in(12) { 0 } else { self.0.u8(1..4) };
            (0..length).map(|_| self.atom(depth, fancy) + &self.quantifier(fancy)).collect::<String>()
        };
        (0..options).map(|_| sequence()).collect::<Vec<_>>().join("|")
    }

    fn atom(&mut self, depth: u8, fancy: bool) -> String {
        let opening = match self.0.u8(..20) {
            0..5 if depth > 0 => self.pick("( ( (?:").into(),
            5..8 if depth > 0 && fancy => self.pick("(?= (?! (?<= (?<! (?>").into(),
            8 if depth > 0 => format!("(?{}:", self.pick(FLAGS)),
            9 if fancy => return self.pick(r"\1 \1 \2 \G").into(),
            10..12 => return self.pick(ANCHORS).into(),
            12..15 => return self.pick(CLASSES).into(),
            _ => return self.pick(CHARACTERS).into(),
        };
        format!("{opening}{})", self.choice(depth - 1, fancy))
    }

    fn quantifier(&mut self, fancy: bool) -> String {
        match self.0.u8(..20) {
            0..5 => self.pick(QUANTIFIERS).into(),
            5..7 => format!("{}?", self.pick(QUANTIFIERS)),
            7 if fancy => format!("{}+", self.pick(QUANTIFIERS)),
            _ => String::new(),
        }
    }
}
