//! A compiled morphline, and how it runs.
//!
//! In Kite a command calls the next one and returns what that returns. So a reader learns of a record that fails
//! anywhere after it, and `tryRules` moves to its next rule even if what failed comes after the whole `tryRules`.
//! Here each step names the next one, and only the steps that care about the result recurse.

use super::commands::{Command, Filter, Reading};
use super::error::{CommandError, Kind};
use super::record::Record;
use super::workspace::Workspace;

/// Where the morphline's records come out.
pub const OUTPUT: usize = 0;
/// Where the records of a condition end.
pub const SUCCESS: usize = 1;

/// What starting on a record costs beside its bytes.
const RECORD_EFFORT: usize = 64;

/// Steps only name steps before them, so every run ends.
pub struct Program {
    pub steps: Vec<Step>,
    pub start: usize,
}

pub struct Step {
    /// The command and where it was written.
    pub label: String,
    pub action: Action,
}

pub enum Action {
    Output,
    /// Succeeds without output.
    Discard,
    Apply {
        command: Box<dyn Command>,
        next: usize,
    },
    Read {
        reading: Reading,
        next: usize,
    },
    /// `sample` and `head`: the records that they do not pass succeed without output.
    Filter {
        passes: Filter,
        next: usize,
    },
    If {
        conditions: usize,
        then: usize,
        otherwise: usize,
    },
    Not {
        command: usize,
        next: usize,
    },
    TryRules(Rules),
}

pub struct Rules {
    /// The first step of each.
    pub starts: Vec<usize>,
    /// Where they all lead. The rules' own steps come after it in the program.
    pub next: usize,
    pub catches_exceptions: bool,
    pub throws_if_all_fail: bool,
    pub copies_records: bool,
}

/// One event's way through a program.
pub struct Run<'a> {
    steps: &'a [Step],
    pub workspace: Workspace<'a>,
    pub output: Option<Record<'a>>,
    /// The reader that made the record at hand.
    reader: Option<usize>,
    /// A reader that found nothing to read, which Kite counts as success.
    pub empty_reader: Option<usize>,
    /// The errors that cost only their record. Kite's readers stop at these too, and lose the records that follow.
    read_past: &'static [Kind],
}

impl Program {
    pub fn is_quick(&self) -> bool {
        self.steps.iter().all(|step| match &step.action {
            Action::Apply { command, .. } => command.is_quick(),
            Action::Read { reading, .. } => reading.is_quick(),
            _ => true,
        })
    }
}

impl<'a> Run<'a> {
    /// `dropping` are the errors that drop a record on purpose.
    pub fn new(program: &'a Program, workspace: Workspace<'a>, dropping: &'static [Kind]) -> Self {
        Self { steps: &program.steps, workspace, output: None, reader: None, empty_reader: None, read_past: dropping }
    }

    /// Runs the steps from `index` on. `shared` says that the caller will use `record` again, so it matters which of
    /// Kite's commands change it and which change a copy.
    pub fn from(&mut self, mut index: usize, record: &mut Record<'a>, shared: bool) -> Result<(), CommandError<'a>> {
        loop {
            let here = move |error: CommandError<'a>| error.at(index);
            index = match &self.steps[index].action {
                Action::Output => return self.emit_record(record),
                Action::Discard => return Ok(()),
                Action::Apply { command, .. } if shared && command.changes_a_copy() => {
                    return self.from(index, &mut record.copy(), false);
                }
                Action::Apply { command, next } => {
                    record.step = u32::try_from(index).ok();
                    command.apply(record, &mut self.workspace).map_err(here)?;
                    *next
                }
                Action::Read { reading, next } => return self.read(index, reading, *next, record).map_err(here),
                Action::Filter { passes, next } => match passes() {
                    true => *next,
                    false => return Ok(()),
                },
                Action::If { conditions, then, otherwise } => match self.holds(*conditions, record)? {
                    true => *then,
                    false => *otherwise,
                },
                Action::Not { command, next } => match self.holds(*command, record)? {
                    true => return Err(here(CommandError::FILTERED)),
                    false => *next,
                },
                Action::TryRules(rules) => return self.try_rules(rules, record, shared).map_err(here),
            };
        }
    }

    fn emit_record(&mut self, record: &mut Record<'a>) -> Result<(), CommandError<'a>> {
        match self.output.replace(std::mem::take(record)) {
            None => Ok(()),
            Some(_) => {
                let error =
                    CommandError::new(Kind::Fatal, "it gives more than one record, and an interceptor passes on one");
                Err(error.at(self.reader.unwrap_or(OUTPUT)))
            }
        }
    }

    fn holds(&mut self, condition: usize, record: &mut Record<'a>) -> Result<bool, CommandError<'a>> {
        // A condition puts nothing out, and holds only if it does for every record.
        let before = (self.reader, self.empty_reader, std::mem::take(&mut self.read_past));
        let result = self.from(condition, record, true);
        (self.reader, self.empty_reader, self.read_past) = before;
        match result {
            Err(error) if error.is_false() => Ok(false),
            result => result.map(|()| true),
        }
    }

    fn read(
        &mut self,
        index: usize,
        reading: &'a Reading,
        next: usize,
        input: &Record<'a>,
    ) -> Result<(), CommandError<'a>> {
        let mut records = reading.start(input, &mut self.workspace)?;
        let mut record = Record::default();
        let (mut count, mut has_succeeded, mut first_drop) = (0, false, None);
        while records.fill(&mut record, u32::try_from(index).ok(), &mut self.workspace)? {
            if count > 0 {
                self.workspace.spend(RECORD_EFFORT + input.fields.len() + record.size())?;
            }
            if count > 0 || self.reader.is_none() {
                self.reader = Some(index);
            }
            count += 1;
            match self.from(next, &mut record, false) {
                Ok(()) => has_succeeded = true,
                Err(error) if self.read_past.contains(&error.kind) => _ = first_drop.get_or_insert(error),
                Err(error) => return Err(error),
            }
        }
        if count == 0 && !records.skipped_any() {
            self.empty_reader = Some(index);
        }
        first_drop.filter(|_| !has_succeeded).map_or(Ok(()), Err)
    }

    fn try_rules(&mut self, rules: &'a Rules, record: &mut Record<'a>, shared: bool) -> Result<(), CommandError<'a>> {
        // What came after a rule that succeeded says most about the event, and a filter within a rule least.
        let weight = |error: &CommandError| (error.step <= Some(rules.next), error.kind != Kind::Filtered);
        let mut cause: Option<CommandError> = None;
        for (number, start) in rules.starts.iter().enumerate() {
            self.workspace.spend(RECORD_EFFORT + record.size())?;
            let is_last = number + 1 == rules.starts.len();
            let (is_needed, read_past) = (shared || !is_last, self.read_past);
            if !is_last && !read_past.is_empty() {
                // What this rule fails on is for the next one to try.
                self.read_past = &[Kind::Filtered];
            }
            let result = match rules.copies_records && is_needed {
                true => self.from(*start, &mut record.copy(), false),
                false => self.from(*start, record, is_needed),
            };
            self.read_past = read_past;
            match result {
                Err(error) if error.is_false() || (error.kind == Kind::Exception && rules.catches_exceptions) => {
                    cause = cause.filter(|cause| weight(cause) > weight(&error)).or(Some(error));
                }
                result => return result,
            }
        }
        let is_filtered = cause.is_some_and(|cause| cause.kind == Kind::Filtered);
        let kind = match (rules.throws_if_all_fail, is_filtered) {
            (true, _) => Kind::Exception,
            (false, true) => Kind::Filtered,
            (false, false) => Kind::Failed,
        };
        let mut error = match cause.filter(|cause| weight(cause).0) {
            Some(_) if is_filtered => {
                CommandError::new(kind, "no rule succeeded, as a later command filters the record out")
            }
            Some(cause) => cause,
            None => CommandError::new(kind, "no rule succeeded"),
        };
        error.kind = kind;
        Err(error)
    }
}
