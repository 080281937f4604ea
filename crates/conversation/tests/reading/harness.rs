//! What must hold for any bytes. The seeded test and `scripts/fuzz-parsers` both call this.

use statewalk_conversation::{
    Carrier, Conversation, ImportOptions, Protocol, RawFiles, Report, Side, Split, Wire, import,
    parse_dictionary, parse_names,
};

pub fn exercise(bytes: &[u8]) {
    let printable = |text: &str| assert!(!text.contains(char::is_control), "{text:?}");
    for error in
        [parse_dictionary(bytes).bad_lines.pop(), parse_names(bytes).err()].into_iter().flatten()
    {
        printable(&error.to_string());
    }
    let rules = ["lines", r"delimiter:\r\n", "length:u64le@1-9", "length:varint+2"];
    let rules = rules.into_iter().map(|rule| rule.parse().unwrap());
    let rules: Vec<Split> = Protocol::all().map(Split::Protocol).chain(rules).collect();
    for rule in &rules {
        assert_eq!(rule.cut(bytes, None).messages.concat(), bytes, "{rule}");
    }
    let chosen = rules[bytes.len() % rules.len()].clone();
    for (split, side) in [(None, Side::Client), (Some(chosen), Side::Server)] {
        let mut options = ImportOptions::default();
        (options.split, options.side, options.raw) = (split, side, RawFiles::Cut);
        let mut count = 0;
        let result = import(bytes, "file", &options, &mut |report| match report {
            Report::Found(found) => {
                count += 1;
                let text = found.conversation.to_string();
                assert_eq!(text.parse::<Conversation>().as_ref(), Ok(&found.conversation));
                let wire = Wire { carrier: Carrier::Stream, port: 1, side };
                found.conversation.to_pcap(wire).err().inspect(|why| printable(why));
            }
            Report::Note(note) => printable(&note),
            Report::Read(_) => {}
        });
        assert_eq!(result.inspect_err(|why| printable(why)).is_ok(), count > 0);
    }
}
