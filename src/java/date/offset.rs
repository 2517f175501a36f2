//! Offsets from UTC as text. Each reader gives the offset in seconds and the number of bytes that it took.

pub(super) type Read = Option<(i32, usize)>;

/// `+01`, `+0100` or `+01:00`, also with seconds: Joda's `Z`.
pub(super) fn any(text: &[u8]) -> Read {
    let (mut seconds, mut length) = (two_digits(text, 1, 23)? * 3600, 3);
    let colon = text.get(3) == Some(&b':');
    for unit in [60, 1] {
        let separated = !colon || text.get(length) == Some(&b':');
        let Some(count) = two_digits(text, length + usize::from(colon), 59).filter(|_| separated) else { break };
        seconds += count * unit;
        length += 2 + usize::from(colon);
    }
    Some((sign(text)? * seconds, length))
}

/// `+01`, `+0100` or `+01:00`, for a `width` of 1, 2 or 3: what `X`, `XX` and `XXX` read.
pub(super) fn exact(text: &[u8], width: usize) -> Read {
    let (minutes, length) = match width {
        1 => (0, 3),
        2 => (two_digits(text, 3, 59)?, 5),
        _ => (two_digits(text, 4, 59).filter(|_| text[3] == b':')?, 6),
    };
    Some((sign(text)? * (two_digits(text, 1, 23)? * 3600 + minutes * 60), length))
}

/// What may follow `GMT`: also `+1` and `+1:00`.
pub(super) fn loose(text: &[u8]) -> Read {
    any(text).or_else(|| {
        let hours = digit(text, 1)?;
        let minutes = two_digits(text, 3, 59).filter(|_| text[2] == b':');
        Some((sign(text)? * (hours * 3600 + minutes.unwrap_or(0) * 60), if minutes.is_some() { 5 } else { 2 }))
    })
}

/// Appends the offset in the shape that [`exact`] reads.
pub(super) fn write(seconds: i32, width: usize, out: &mut String) {
    let minutes = seconds / 60;
    out.push(if minutes < 0 { '-' } else { '+' });
    super::format::padded(minutes.abs() / 60, 2, out);
    if width > 2 {
        out.push(':');
    }
    if width > 1 {
        super::format::padded(minutes.abs() % 60, 2, out);
    }
}

fn sign(text: &[u8]) -> Option<i32> {
    match text.first()? {
        b'+' => Some(1),
        b'-' => Some(-1),
        _ => None,
    }
}

fn digit(text: &[u8], at: usize) -> Option<i32> {
    text.get(at).filter(|byte| byte.is_ascii_digit()).map(|byte| i32::from(byte - b'0'))
}

fn two_digits(text: &[u8], at: usize, most: i32) -> Option<i32> {
    Some(digit(text, at)? * 10 + digit(text, at + 1)?).filter(|&value| value <= most)
}
