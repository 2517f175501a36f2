//! The logs that container runtimes write on a node, in the format of Kubernetes' Container Runtime Interface.
//!
//! Each line of such a file is `TIME STREAM TAGS TEXT`. The first tag is `P` where a long line goes on in its stream's next
//! entry, and the other stream's entries may come between.

use std::path::Path;

use super::lines::{Line, MAX_JOINED_BYTES, Until};
use crate::event::{Arena, Headers};
use crate::pipeline::template::parse_time;

const STREAMS: [&str; 2] = ["stdout", "stderr"];

struct Entry<'a> {
    time: &'a str,
    /// An index into [`STREAMS`].
    stream: usize,
    is_partial: bool,
    text: &'a [u8],
}

impl<'a> Entry<'a> {
    fn read(line: &'a [u8]) -> Option<Self> {
        let mut fields = line.splitn(4, |byte| *byte == b' ');
        let (time, stream, tags) = (str::from_utf8(fields.next()?).ok()?, fields.next()?, fields.next()?);
        let stream = STREAMS.iter().position(|name| name.as_bytes() == stream)?;
        let is_partial = match tags {
            [b'P'] | [b'P', b':', ..] => true,
            [b'F'] | [b'F', b':', ..] => false,
            _ => return None,
        };
        Some(Self { time, stream, is_partial, text: fields.next().unwrap_or_default() })
    }
}

/// Makes events of a file's `lines`. Each spans its own entries and any of the other stream between them.
///
/// A file has one position, so events that overlap are taken together. `goes_on` is for `multiline`.
pub(super) fn join(
    bytes: &[u8],
    lines: impl Iterator<Item = Line>,
    until: Until,
    goes_on: Option<impl Fn(&[u8]) -> bool>,
) -> Vec<Line> {
    let mut events = Vec::<Line>::new();
    // The first of the last events that overlap; for each stream, the event that waits for its rest; the last entry's event.
    let (mut first, mut partial, mut latest) = (0, [None; 2], None);
    for line in lines {
        let (entry, next) = (Entry::read(&bytes[line.body.clone()]), line.next);
        let joined = entry.as_ref().and_then(|entry| {
            let before = latest.filter(|(stream, _)| *stream == entry.stream).map(|(_, event)| event);
            partial[entry.stream]
                .or_else(|| before.filter(|_| goes_on.as_ref().is_some_and(|goes_on| goes_on(entry.text))))
        });
        let event = joined.unwrap_or(events.len());
        match events.get_mut(event) {
            Some(event) => event.body.end = line.body.end,
            None => {
                first = if partial == [None; 2] { event } else { first };
                events.push(line);
            }
        }
        events.last_mut().expect("there is one by now").next = next;
        latest = entry.map(|entry| {
            partial[entry.stream] = entry.is_partial.then_some(event);
            (entry.stream, event)
        });
        if next - events[first].body.start >= MAX_JOINED_BYTES {
            (partial, latest) = ([None; 2], None);
        }
    }
    let may_grow = goes_on.is_some() && latest.is_some() && until == Until::LastEvent;
    if may_grow || partial != [None; 2] && until != Until::End {
        events.truncate(first);
    }
    events
}

/// The text of an event that [`join`] has made. Its time and stream go into `headers`.
pub(super) fn text_of<'a>(span: &'a [u8], headers: &mut Headers<'a>, arena: &'a Arena) -> Result<&'a [u8], String> {
    let (head, rest) = memchr::memchr(b'\n', span).map_or((span, None), |end| (&span[..end], Some(&span[end + 1..])));
    let (first, millis) = Entry::read(head)
        .and_then(|entry| parse_time(entry.time).map(|millis| (entry, millis)))
        .ok_or("the line is not in the CRI format, which is TIME STREAM F|P TEXT")?;
    headers.set("stream", STREAMS[first.stream]);
    headers.set("timestamp", arena.alloc_str(itoa::Buffer::new().format(millis)));
    let Some(rest) = rest else { return Ok(first.text) };
    let mut text = bumpalo::collections::Vec::with_capacity_in(span.len(), arena);
    let others = rest.split(|byte| *byte == b'\n').filter_map(Entry::read);
    let (stream, mut is_at_line_end) = (first.stream, false);
    for entry in [first].into_iter().chain(others).filter(|entry| entry.stream == stream) {
        text.extend(is_at_line_end.then_some(b'\n'));
        text.extend_from_slice_copy(entry.text);
        is_at_line_end = !entry.is_partial;
    }
    Ok(text.into_bump_slice())
}

/// The kubelet writes `NAMESPACE_POD_UID/CONTAINER/0.log`, and links `POD_NAMESPACE_CONTAINER-ID.log` to it.
pub(super) fn headers_of(file: &Path) -> Vec<(String, String)> {
    fn parts(name: &str) -> Option<[&str; 3]> {
        name.split('_').collect::<Vec<_>>().try_into().ok()
    }
    let name = |up: usize| file.iter().nth_back(up)?.to_str();
    let of_link = || {
        let [pod, namespace, rest] = parts(name(0)?)?;
        Some([namespace, pod, rest.rsplit_once('-')?.0])
    };
    let of_file = || {
        let [namespace, pod, _] = parts(name(2)?)?;
        Some([namespace, pod, name(1)?])
    };
    let values = of_link().or_else(of_file).into_iter().flatten();
    ["namespace", "pod", "container"].into_iter().zip(values).map(|(name, value)| (name.into(), value.into())).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::sources::lines::{Format, Multiline};

    const TIME: &str = "2026-01-02T03:04:05.678901234Z";

    fn format(joins: bool) -> Format {
        Format::of_containers(joins.then(|| Multiline { start: "^a".parse().unwrap(), timeout: None }))
    }

    /// Each event as `stream:text`, and how many bytes they took.
    fn events(format: &Format, bytes: &[u8], until: Until) -> (Vec<String>, usize) {
        let (lines, arena) = (format.split(bytes, 0, until), Arena::new());
        let show = |line: &Line| {
            let event = format.event(&bytes[line.body.clone()], &arena).event;
            format!("{}:{}", event.headers.get("stream").unwrap_or("none"), String::from_utf8_lossy(event.body.bytes()))
        };
        (lines.iter().map(show).collect(), lines.last().map_or(0, |line| line.next))
    }

    fn file(entries: &[&str]) -> String {
        entries.iter().map(|entry| format!("{TIME} {entry}\n")).collect()
    }

    #[test]
    fn a_long_line_is_joined_around_the_other_stream() {
        let text = file(&["stdout F", "stdout P a ", "stderr F:x oops", "stdout F b", "stderr P c"]);
        let whole = ["stdout:", "stdout:a b", "stderr:oops"];
        assert_eq!(events(&format(false), text.as_bytes(), Until::LastLine).0, whole);
        assert_eq!(events(&format(false), text.as_bytes(), Until::End).0[3..], ["stderr:c"]);
    }

    #[test]
    fn a_stack_trace_is_joined_by_its_text() {
        let text = file(&["stderr F a1", "stderr P  b", "stderr F c", "stdout F d", "stderr F a2"]);
        assert_eq!(events(&format(true), text.as_bytes(), Until::LastEvent).0, ["stderr:a1\n bc", "stdout:d"]);
    }

    #[test]
    fn a_line_that_never_ends_does_not_hold_up_the_other_stream() {
        let text = file(&["stdout P a"]) + &file(&["stderr F b"]).repeat(30_000);
        assert_eq!(events(&format(false), text.as_bytes(), Until::LastEvent).0.len(), 30_001);
    }

    #[test]
    fn both_of_the_kubelets_paths_name_the_container() {
        for path in ["/var/log/pods/shop_web-0_1f2e/side-car/3.log", "/var/log/containers/web-0_shop_side-car-9ab.log"]
        {
            let values: Vec<_> = headers_of(path.as_ref()).into_iter().map(|(_, value)| value).collect();
            assert_eq!(values, ["shop", "web-0", "side-car"]);
        }
        assert_eq!(headers_of("/logs/0.log".as_ref()), []);
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 1000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn the_events_are_the_same_however_the_bytes_arrive(
            entries in prop::collection::vec("std(out|err) [FP] [ab ]{0,3}|junk", 0..12), step in 1..90_usize, joins: bool,
        ) {
            let (format, text) = (format(joins), file(&entries.iter().map(String::as_str).collect::<Vec<_>>()));
            let (bytes, mut found, mut start) = (text.as_bytes(), Vec::new(), 0);
            for (end, until) in (0..bytes.len()).step_by(step).map(|end| (end, Until::LastEvent)).chain([(bytes.len(), Until::End)]) {
                let (more, length) = events(&format, &bytes[start..end], until);
                (found, start) = ([found, more].concat(), start + length);
            }
            for stream in STREAMS {
                let written: String = entries.iter().filter_map(|entry| entry.strip_prefix(stream)).map(|rest| &rest[3..]).collect();
                let read: String = found.iter().filter_map(|event| event.strip_prefix(stream)).map(|rest| &rest[1..]).collect();
                prop_assert_eq!(read.replace('\n', ""), written);
            }
            prop_assert_eq!((found, start), events(&format, bytes, Until::End));
        }
    }
}
