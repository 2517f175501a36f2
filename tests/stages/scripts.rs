//! The `lua` interceptor and serializer.

use millrace::event::{Arena, Body, Charset, Event, OwnedEvent};
use millrace::interceptor::{Interceptor, Registry, Stop};
use millrace::sinks::hbase::serializer::Refusal;
use serde_json::{Value, json};

use crate::load::*;

fn options(script: &str) -> String {
    json!({"type": "lua", "script": script, "options": {"limit": 5, "names": ["a", "b"], "map": {"k": "v"}}})
        .to_string()
}

fn script(code: &str) -> Box<dyn Interceptor> {
    flawless(load_interceptor(&options(&format!("function intercept(event) {code} end")), &Registry::default()))
}

fn run(script: &dyn Interceptor, event: Event<'_>) -> Result<Value, Stop> {
    intercept(script, event, &Arena::new()).map(|event| json!(OwnedEvent::from(&event)))
}

fn value_of(expression: &str) -> Result<String, Stop> {
    let event = run(&*script(&format!("return {{body = {expression}}}")), Event::default())?;
    Ok(event["body"].as_str().unwrap().into())
}

#[track_caller]
fn assert_fails<T: std::fmt::Debug>(result: Result<T, Stop>, reason: &str) {
    assert!(matches!(&result, Err(Stop::Fail(found)) if found.contains(reason)), "{result:?} lacks {reason:?}");
}

#[test]
fn headers_keep_their_order_and_take_numbers_and_nil() {
    let code = "local h = event.headers; h.b, h.n, h.f, h.t, h.z = nil, 7, 0.1 + 0.2, true, h.z .. options.limit
                event.time = event.time + 1; return event";
    let event =
        run(&*script(code), Event::new([("z", "1"), ("b", "2"), ("a", "3"), ("timestamp", "41")], "x")).unwrap();
    let headers = r#"{"z":"15","a":"3","timestamp":"42","f":"0.30000000000000004","n":"7","t":"true"}"#;
    assert_eq!(event.to_string(), format!(r#"{{"headers":{headers},"body":"x"}}"#));
}

#[test]
fn headers_are_an_ordinary_table_however_many_there_are() {
    let change = "local h = event.headers; h.h0 = nil; h.h1 = 'x'; h.h1 = nil; h.h2 = nil; h.h2 = 'y'; h.new = h.h3;";
    for expression in [
        "tostring(h.h0) .. tostring(h.h1) .. h.h2 .. tostring(h[1])",
        "next(h)",
        "json.encode({event.headers}):sub(1, 5)",
        "(function() for name, value in pairs(h) do return name .. value end end)()",
        "tostring(getmetatable(h)) .. setmetatable(h, {__index = {h0 = 'z'}}).h0 .. h.h3",
    ] {
        let script = script(&format!("{change} event.body = {expression}; return event"));
        // Up to 64 are read where they are, and more are copied.
        let [few, most, many] = [4, 64, 65].map(|count| {
            let names: Vec<_> = (0..count).map(|n| if n < 4 { format!("h{n}") } else { format!("z{n}") }).collect();
            let event = run(&*script, Event::new(names.iter().map(|name| (&name[..], "v")), "")).unwrap();
            let headers = event["headers"].as_object().unwrap();
            assert!(headers.keys().eq(names[2..].iter().chain([&"new".to_owned()])), "{expression}: {event}");
            assert_eq!([&headers["h2"], &headers["new"]], ["y", "v"]);
            event["body"].clone()
        });
        assert_eq!([&few, &most], [&many; 2], "{expression}");
    }
    assert_fails(run(&*script("return event.headers"), Event::new([("a", "1")], "")), "must return an event");
}

#[test]
fn a_body_comes_as_utf8_or_as_its_bytes_and_stays_as_it_was_unless_changed() {
    let (script, arena) = (script("event.headers.n = #event.body; return event"), Arena::new());
    for (body, length) in [(Body::new(b"\0\xE9", Charset::Utf16Be), "2"), (Body::new(b"\xFF\0a", Charset::Utf8), "3")] {
        assert_eq!(intercept(&*script, Event::new([], body), &arena), Ok(Event::new([("n", length)], body)));
    }
}

#[test]
fn nil_drops_and_what_is_no_event_fails_with_the_file() {
    for code in ["return nil", "return {}", ""] {
        assert_eq!(run(&*script(code), Event::default()), Err(Stop::Drop));
    }
    for (code, reason) in [
        ("return true", "test.yaml: `intercept` must return an event"),
        ("return {event, 1}", "must return an event"),
        ("event.header = {}; return event", "only `headers`"),
        ("event.body = {}; return event", "json.encode"),
        ("event.headers.a = '\\xFF'; return event", "not UTF-8"),
        ("for i = 1, 1001 do event.headers['h' .. i] = i end return event", "more than 1000 headers"),
        ("local l = {} for i = 1, 10001 do l[i] = event end return l", "more than 10000 events"),
        ("local l = {} event.body = ('x'):rep(1e6) for i = 1, 99 do l[i] = event end return l", "would grow past"),
        ("return {body = event.time}", "test.yaml:1: the `timestamp` header is neither"),
        ("error({})", "test.yaml:1: the error is a table"),
        ("json.decode('{')", "test.yaml:1: the text is not JSON: EOF while parsing an object"),
    ] {
        assert_fails(run(&*script(code), Event::new([("timestamp", "soon")], "")), reason);
    }
}

#[test]
fn a_script_that_cannot_work_is_refused_with_its_line() {
    let load = |yaml: &str| load_interceptor(yaml, &Registry::default());
    assert_reports(
        load("type: lua\nscript: |\n  local a = 1\n  if a then\n  end end\n"),
        "test.yaml:5: error: script: <eof> expected",
    );
    assert_reports(load("type: lua\n\nscript: error('no')"), "test.yaml:3: error: script: no");
    assert_reports(load("{type: lua, script: 'while true do end'}"), "runs for too long");
    assert_reports(load("{type: lua, script: 'function serialize() end'}"), "no global function `intercept`");
    assert_reports(load("{type: lua, file: missing.lua}"), "cannot read");
    assert_reports(load("type: lua"), "either `script` or `file`");
}

#[test]
fn a_script_that_loops_or_eats_memory_fails_that_event_alone() {
    let (time, memory) = ("runs for too long", "more than its 16.0 MiB of memory");
    for (code, reason) in [
        ("while true do end", "test.yaml:1: the script runs for too long"),
        ("while true do pcall(function() while true do end end) end", time),
        ("while true do xpcall(error, function() while true do end end) end", time),
        ("local x <close> = setmetatable({}, {__close = function() while true do end end}) while true do end", time),
        ("table.sort({2, 1}, function() while true do end end)", time),
        ("local s = 'a' .. (' '):rep(1e5) .. 'b'; s:match('^%s*(.-)%s*$')", time),
        ("('x'):gsub('.', function() while true do end end)", time),
        ("local s = ('x'):rep(1e6) while true do local _ = s:upper() end", time),
        ("local function f() return 1 + f() end f()", memory),
        ("local s = 'x' while true do s = s .. s end", memory),
        ("while true do pcall(string.rep, 'x', 1e9) end", memory),
        ("local s = ('x'):rep(1e4); pcall(string.gsub, s, '.', s)", memory),
        ("local t = {('x'):rep(1e5)} for i = 1, 60 do t = {t, t} end json.encode(t)", memory),
        ("local t = {} t[1] = t json.encode(t)", "holds itself"),
        ("table.move({}, 1, 1e18, 2)", "that many items"),
        ("setmetatable({}, {__gc = function() while true do end end})", "__gc"),
    ] {
        let script = script(&format!("if event.body == 'bad' then {code} end return event"));
        assert_fails(run(&*script, Event::new([], "bad")), reason);
        assert!(run(&*script, Event::new([], "good")).is_ok(), "{code}");
    }
    assert_eq!(value_of("#('x'):rep(4e6) .. (''):rep(1e18)").unwrap(), "4000000");
}

#[test]
fn nothing_outlasts_an_event_and_the_world_is_out_of_reach() {
    let text = "local calls, seen = 0, {}
                function string.twice(s) return s .. s end
                function intercept(event)
                  calls, total, options.map.k = calls + 1, (total or 0) + 1, options.map.k:twice()
                  table.insert(seen, 1); table.insert(options.names, 'c')
                  return {body = json.encode{calls, total, seen, options.names}, headers = options.map}
                end";
    let script = flawless(load_interceptor(&options(text), &Registry::default()));
    for _ in 0..3 {
        let expected = json!({"headers": {"k": "vv"}, "body": r#"[1,1,[1],["a","b","c"]]"#});
        assert_eq!(run(&*script, Event::default()).unwrap(), expected);
    }
    let outside = "os or io or require or load or dofile or debug or coroutine or rawset or _G or math.random or getmetatable('')";
    assert_eq!(value_of(&format!("tostring({outside})")).unwrap(), "nil");
}

#[test]
fn the_libraries_give_what_the_manual_says() {
    let json = r#"{"a":[],"b":{},"c":[1,null,2.5,"é\n"],"d":9007199254740993,"e":null}"#;
    for (expression, expected) in [
        (&format!("json.encode(json.decode([==[{json}]==]))")[..], json),
        ("json.decode('[18446744073709551615]')[1]", "18446744073709551615"),
        ("select(2, pcall(json.decode, '1 1'))", "test.yaml:1: the text is not JSON: trailing characters"),
        (
            "(function() local s = '' for k in pairs{c=1, a=1, [2]=1, b=1} do s = s .. k end return s .. next{z=1, y=1} end)()",
            "2abcy",
        ),
        (r#"table.concat(csv.decode('a,"b,""c""",,d\r\n'), '|')"#, r#"a|b,"c"||d"#),
        (r#"csv.encode({'a;b', 1, '"'}, ';') .. #csv.decode('a;b', ';') .. #csv.decode('')"#, r#""a;b";1;""""20"#),
        (
            r"table.concat({regex.find('id=12 x', [[(?<=d=)(\d)(\d)]])}, '|') .. tostring(regex.match('ab', 'a'))",
            "1|2nil",
        ),
        (r"regex.replace('a1', [[(\d)]], '<$1>') .. #regex.split('a,b,,', ',')", "a<1>2"),
        (
            "time.parse('1970-01-01T01:00:01+01:00') + time.parse('01/Jan/70 01', 'dd/MMM/yy HH', 'Europe/Paris')",
            "1000",
        ),
        ("time.format(0) .. time.format(0, ' EEE HH', 'Asia/Tokyo')", "1970-01-01T00:00:00.000Z Thu 09"),
        ("hash.md5('a') .. hash.crc32('a')", "0cc175b9c0f1b6a831c399e2697726613904355907"),
        ("hash.sha1('a'):sub(1, 8) .. hash.sha256('a'):sub(1, 8)", "86f7e437ca978112"),
        ("hash.hmac('key', 'The quick brown fox jumps over the lazy dog'):sub(1, 16)", "f7bc83f430538424"),
        ("bytes.short(16706) .. bytes.hex('43') .. bytes.base64('RA') .. tostring(bytes.long(nil))", "ABCDnil"),
        (
            "tostring(bytes.double(0.1 + 0.2) == string.pack('>d', 0.1 + 0.2) and bytes.long('-2') == string.pack('>i8', -2))",
            "true",
        ),
    ] {
        assert_eq!(value_of(expression).as_deref(), Ok(expected), "{expression}");
    }
    assert_fails(value_of("bytes.int(2^31)"), "does not fit the type int");
    assert_fails(value_of("csv.decode('a\\nb')"), "more than one record");
    assert_fails(value_of("json.decode(('['):rep(200))"), "recursion limit");
}

#[test]
fn a_serializer_writes_any_rows_tables_and_counters() {
    let with = |code: &str| serializer(&options(&format!("function serialize(event, out) {code} end")));
    let writes = with(
        "out:put{row = 'b', column = 'q', value = event.id}; out:put{row = 1, column = 'f:q', value = 2, table = 't', time = 7}
         out:put{row = 'b', column = 'f:a:b', value = event.time}; out:put{row = 'c', column = 'q', value = nil}
         out:increment{row = 'r', column = 'n'}; out:increment{row = 'r', column = 'c:n', by = '-3', table = 't'}",
    );
    let expected = format!("b | cf:q={} | f:a:b={} | 1 | f:q=2", IDENTITY.uuid(), IDENTITY.accepted_at);
    assert_eq!(row(&*writes, &Event::default()).unwrap(), expected);
    let collected = collect(IDENTITY, &*writes, &Event::default()).unwrap();
    assert_eq!((collected.tables[1].as_deref(), collected.rows.get(1).time()), (Some("t"), Some(7)));
    assert_eq!(collected.increments, ["- r cf:n+1", "t r c:n-3"]);

    for (code, reason) in [
        ("out:put{column = 'q', value = 1}", "test.yaml:1: `row` is nil"),
        ("out.put{row = 1, column = 'q', value = 1}", "with a colon"),
        ("out:put{row = 1, column = 'q', vlaue = 1}", "no key `vlaue`"),
        ("out:put{row = 1, column = 'q', value = 1, table = 'a b'}", "a table's name"),
        ("out:put{row = 1, column = 'q', value = 1, time = -1}", "before 1970"),
        ("out:increment{row = 1, column = 'q', by = 0.5}", "`by` is not a whole number"),
        ("for i = 1, 10001 do out:put{row = i, column = 'q', value = 1} end", "more than 10000 cells"),
        (
            "local v = ('x'):rep(1e6) for i = 1, 40 do out:put{row = i, column = 'q', value = v} end",
            "larger than 32 MiB",
        ),
    ] {
        let result = row(&*with(code), &Event::default());
        assert!(matches!(&result, Err(Refusal::Failed(found)) if found.contains(reason)), "{code}: {result:?}");
    }
}
