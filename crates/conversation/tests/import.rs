//! Seeds and dictionaries.

use std::fs;

use statewalk_conversation::{
    MAX_FILE_BYTES, SeedFormat, Step, parse_dictionary, parse_seed, read_dictionary, read_seeds,
};

#[test]
fn a_folder_gives_its_seeds_and_says_what_it_skipped() {
    let folder = tempfile::tempdir().unwrap();
    let files: [(&str, &[u8]); 7] = [
        ("a.raw", b"\x02\0\0\0hi\x01\0\0\0!"),
        ("b.raw", b"USER a\r\n"),
        ("c", b"statewalk conversation 1\nclose\n"),
        ("d\x1b", b""),
        ("e", b"\xd4\xc3\xb2\xa1\x02\0\x04\0"),
        ("f", b"statewalk conversation 1\nshout\n"),
        (".hidden", b"x"),
    ];
    for (name, content) in files {
        fs::write(folder.path().join(name), content).unwrap();
    }
    fs::create_dir(folder.path().join("g")).unwrap();
    fs::File::create(folder.path().join("h")).unwrap().set_len(MAX_FILE_BYTES + 1).unwrap();

    let found = read_seeds(folder.path()).unwrap();
    let seeds: Vec<_> =
        found.seeds.into_iter().map(|seed| (seed.format, seed.conversation.steps)).collect();
    let expected = [
        (SeedFormat::Replayable, vec![Step::send("hi"), Step::send("!")]),
        (SeedFormat::Message, vec![Step::send("USER a\r\n")]),
        (SeedFormat::Conversation, vec![Step::Close { connection: 0 }]),
    ];
    assert_eq!(seeds, expected);
    let causes = ["d\\u{1b}: it is empty", "packet capture", "f: line 2", "a folder", "16 MiB"];
    assert_eq!(found.skipped.len(), causes.len());
    for (note, cause) in found.skipped.iter().zip(causes) {
        assert!(note.to_string().contains(cause), "{note}");
    }
    assert!(read_seeds(&folder.path().join("f")).unwrap_err().reason.starts_with("line 2"));
    assert!(read_seeds(&folder.path().join("absent")).unwrap_err().reason.contains("cannot read"));
}

#[test]
fn any_other_file_is_one_message_byte_for_byte() {
    let contents: [&[u8]; 5] =
        [b"\0\0\0\0", b"\xff\xff\xff\xffx", b"\x02\0\0\0hi!", b"\xef\xbb\xbfa\r\n", b"close\n"];
    for content in contents {
        let (format, conversation) = parse_seed(content).unwrap();
        assert_eq!((format, conversation.steps), (SeedFormat::Message, vec![Step::send(content)]));
    }
}

#[test]
fn dictionaries_take_every_form_of_line() {
    let text = "\u{feff}# verbs\r\n\"USER\"\r\nend@2 = \"\\r\\n\\x00\"  # why\n\nq=\"a\"b\"\n\"\"\n\"USER\"";
    assert_eq!(parse_dictionary(text.as_bytes()).tokens, [&b"USER"[..], b"\r\n\0", b"a\"b"]);
    assert_eq!(parse_dictionary(b"\n").tokens.len(), 0);
    assert_eq!(parse_dictionary(b"\"a\"\nPASS\n").bad_lines[0].line, Some(2));
}

#[test]
fn a_folder_holds_one_token_in_each_file() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("b"), "\"two\"\n").unwrap();
    fs::write(folder.path().join("a"), "one").unwrap();
    assert_eq!(read_dictionary(folder.path()).unwrap().tokens, [&b"one"[..], b"\"two\"\n"]);
}
