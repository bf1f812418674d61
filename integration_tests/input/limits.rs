//! Large input loads intact, and input past a limit is refused before it can exhaust memory.

use crate::harness::*;

const MIB: usize = 1 << 20;

fn documents() -> [Stream; 1] {
    [Stream::new("documents").fields(&[("text", "string"), ("tree", "any")])]
}

fn nested(key: &str, depth: usize) -> Message {
    raw_record("documents", &format!(r#"{{"{key}":{}{}}}"#, "[".repeat(depth), "]".repeat(depth)))
}

/// The cap is on writable mappings, and few threads keep their stacks from using it up.
fn capped_at_one_gib() -> Destination {
    let mut destination = Destination::local().with_config("threads", 2);
    destination.set_launcher(&["sh", "-c", r#"ulimit -d 1048576 && exec "$@""#, "sh"]);
    destination
}

#[test]
fn a_value_of_40_mb_loads_intact() {
    let destination = Destination::new();
    let large = format!(r#"{{"text":"{}"}}"#, r"0123456789 税率 \n\u00e9".repeat(2_000_000));
    let small = record("documents", json!({"text": "small"}));
    destination.sync(&documents(), &[small.clone(), raw_record("documents", &large), small]);

    assert_eq!(destination.column("documents", "strlen(text)"), [5, 42_000_000, 5]);
    let is_intact = "text = repeat('0123456789 税率 ' || chr(10) || 'é', 2000000)";
    assert_eq!(destination.column("documents", is_intact), [false, true, false]);
}

#[test]
fn deep_nesting_loads_intact() {
    let destination = Destination::new();
    destination.sync(&documents(), &[nested("tree", 190)]);
    let expected = format!("{}{}", "[".repeat(190), "]".repeat(190));
    assert_eq!(destination.column("documents", "tree::VARCHAR"), [expected]);
}

#[test]
fn nesting_past_the_limit_is_refused() {
    for (key, depth) in [("tree", 250), ("tree", 1_000_000), ("text", 1_000_000), ("undeclared", 1_000_000)] {
        let destination = capped_at_one_gib();
        let run = destination.write(&documents(), &[nested(key, depth), state("documents", 1)]);
        let message = run.failure().message.to_lowercase();
        assert!(message.contains("line 1") && message.contains("200"), "{key}: {message}");
        assert_eq!(run.checkpoints(), [0; 0]);
    }
}

#[test]
fn an_integer_loads_up_to_the_limit_and_is_refused_past_it() {
    let integer = |digits: usize| raw_record("documents", &format!(r#"{{"tree":{}}}"#, "7".repeat(digits)));
    let destination = Destination::new();
    let run = destination.write(&documents(), &[integer(4300), integer(4301)]);

    run.assert_failure("config_error", &["line 2", "4,300 digits"]);
    assert_eq!(destination.column("documents", "tree::VARCHAR"), ["7".repeat(4300)]);
}

#[test]
fn a_string_that_holds_too_deep_json_stays_a_string() {
    let destination = capped_at_one_gib();
    let text = format!("{}{}", "[".repeat(100_000), "]".repeat(100_000));
    destination.sync(&[Stream::new("t").field("list", "array")], &[record("t", json!({"list": text}))]);
    assert_eq!(destination.column("t", "list"), [text]);
}

#[test]
fn an_endless_line_is_refused_at_the_limit() {
    let destination = capped_at_one_gib();
    let mut running = destination.start(&documents());
    running.send(&[record("documents", json!({"text": "first"})), state("documents", 1)]);
    running.send_bytes(br#"{"type":"RECORD","record":{"stream":"documents","data":{"text":""#);
    let filler = vec![b'x'; MIB];
    let accepted_mib = (0..2048).take_while(|_| running.send_bytes(&filler)).count();
    let run = running.finish();

    assert!((255..300).contains(&accepted_mib), "took {accepted_mib} MiB:\n{}", run.stdout);
    let message = run.failure().message.to_lowercase();
    assert!(message.contains("line 3") && message.contains("256 mib"), "{message}");
    assert_eq!(destination.column("documents", "text"), ["first"]);
}
