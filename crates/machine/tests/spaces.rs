//! The machine's address spaces against a plain model, with a guest doing the reads and writes.

use std::io::Write;
use std::rc::Rc;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use statewalk_machine::{
    Backing, Context, HostFile, Machine, Mapping, PAGE, Protection, Space, Trap,
};

const CODE: u64 = 0x10_0000;
const BASE: u64 = 0x20_0000;
const PAGES: usize = 96;
/// `mov [rdi], sil; syscall`, then `mov dl, [rdi]; syscall`.
const STORE: &[u8] = &[0x40, 0x88, 0x37, 0x0f, 0x05];
const LOAD: &[u8] = &[0x8a, 0x17, 0x0f, 0x05];
const READ_WRITE: Protection = Protection::READ.union(Protection::WRITE);

#[derive(Clone, Copy, Debug)]
struct Page {
    protection: Protection,
    initial: u8,
    value: u8,
}

type Model = [Option<Page>; PAGES];
type Span = std::ops::Range<usize>;

#[derive(Clone, Debug)]
enum Action {
    Map(Span, Protection, bool),
    Unmap(Span),
    Protect(Span, Protection),
    Discard(Span),
    Relocate(Span, usize),
    Write(Span, u8, bool),
    Capture,
    /// Often enough, and pages are evicted.
    Activate(prop::sample::Index, usize),
}

fn action() -> impl Strategy<Value = Action> {
    let span = || {
        (0..PAGES, prop_oneof![1..4usize, 1..PAGES])
            .prop_map(|(start, length)| start..PAGES.min(start + length))
    };
    let protection = || {
        prop::sample::select(vec![
            Protection::empty(),
            Protection::READ,
            READ_WRITE,
            READ_WRITE,
            READ_WRITE,
        ])
    };
    prop_oneof![
        3 => (span(), protection(), prop::bool::weighted(0.3)).prop_map(|(s, p, file)| Action::Map(s, p, file)),
        1 => span().prop_map(Action::Unmap),
        2 => (span(), protection()).prop_map(|(s, p)| Action::Protect(s, p)),
        1 => span().prop_map(Action::Discard),
        1 => (span(), 0..PAGES).prop_map(|(s, to)| Action::Relocate(s, to)),
        5 => (span(), any::<u8>(), any::<bool>()).prop_map(|(s, value, guest)| Action::Write(s, value, guest)),
        2 => Just(Action::Capture),
        3 => (any::<prop::sample::Index>(), prop_oneof![Just(1), Just(200)]).prop_map(|(i, n)| Action::Activate(i, n)),
    ]
}

fn address(page: usize) -> u64 {
    BASE + page as u64 * PAGE
}

fn addresses(span: &Span) -> std::ops::Range<u64> {
    address(span.start)..address(span.end)
}

/// The byte in the system call's third argument, unless the code faulted.
fn execute(machine: &mut Machine, entry: u64, page: usize, value: u8) -> Option<u8> {
    let mut context = Context::new(entry, 0);
    context.registers.enter_handler(entry, 0, [address(page), value.into(), 0]);
    match machine.run(&mut context) {
        Trap::Syscall => Some(context.registers.call_arguments()[2] as u8),
        Trap::Fault(fault) if fault.address == address(page) => None,
        other => panic!("{other:?}"),
    }
}

fn apply(
    machine: &mut Machine,
    model: &mut Model,
    saved: &mut Vec<(Space, Model)>,
    file: &Rc<HostFile>,
    action: Action,
) {
    match action {
        Action::Map(span, protection, from_file) => {
            let backing = if from_file {
                Backing::File { file: file.clone(), offset: 0 }
            } else {
                Backing::Zero
            };
            machine
                .map(Mapping { backing, ..Mapping::anonymous(addresses(&span), protection) })
                .unwrap();
            for (index, page) in model[span].iter_mut().enumerate() {
                let initial = if from_file { index as u8 + 1 } else { 0 };
                *page = Some(Page { protection, initial, value: initial });
            }
        }
        Action::Unmap(span) => {
            machine.unmap(&addresses(&span)).unwrap();
            model[span].fill(None);
        }
        Action::Protect(span, protection) => {
            machine.protect(&addresses(&span), protection).unwrap();
            model[span].iter_mut().flatten().for_each(|page| page.protection = protection);
        }
        Action::Discard(span) => {
            machine.discard(&addresses(&span)).unwrap();
            model[span].iter_mut().flatten().for_each(|page| page.value = page.initial);
        }
        Action::Relocate(span, to) if to + span.len() <= PAGES => {
            let overlaps = to < span.end && span.start < to + span.len();
            assert_eq!(machine.relocate(&addresses(&span), address(to)).is_err(), overlaps);
            if !overlaps {
                model.copy_within(span.clone(), to);
                model[span].fill(None);
            }
        }
        Action::Relocate(..) => {}
        Action::Write(span, value, by_guest) => {
            for index in span {
                let written = if by_guest {
                    execute(machine, CODE, index, value).is_some()
                } else {
                    machine.write(address(index), &[value]).is_ok()
                };
                let page = model[index]
                    .as_mut()
                    .filter(|page| page.protection.contains(Protection::WRITE));
                assert_eq!(written, page.map(|page| page.value = value).is_some());
            }
        }
        Action::Capture => saved.push((machine.capture(), *model)),
        Action::Activate(index, times) => {
            let (space, then) = index.get(saved);
            (0..times).for_each(|_| machine.activate(space));
            *model = *then;
        }
    }
}

proptest! {
    #![proptest_config(Config { cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn memory_is_what_the_model_says(actions in prop::collection::vec(action(), 1..50)) {
        let mut numbered = tempfile::NamedTempFile::new().unwrap();
        (1..=PAGES as u8).for_each(|number| numbered.write_all(&[number; PAGE as usize]).unwrap());
        let file = Rc::new(HostFile::open(numbered.path()).unwrap());

        let mut machine = Machine::new().unwrap();
        machine.map(Mapping::anonymous(CODE..CODE + PAGE, Protection::all())).unwrap();
        machine.write(CODE, &[STORE, LOAD].concat()).unwrap();
        let mut model: Model = [None; PAGES];
        let mut saved = vec![(machine.capture(), model)];
        for action in actions {
            apply(&mut machine, &mut model, &mut saved, &file, action);
            for (index, page) in model.iter().enumerate() {
                let expected = page.filter(|page| !page.protection.is_empty()).map(|page| page.value);
                prop_assert_eq!(execute(&mut machine, CODE + STORE.len() as u64, index, 0), expected, "page {}", index);
                prop_assert_eq!(machine.view(address(index), 1).ok().map(|bytes| bytes[0]), expected);
            }
        }
    }
}

#[test]
fn one_large_run_does_not_burden_later_ones() {
    let mut machine = Machine::new().unwrap();
    machine.map(Mapping::anonymous(BASE..address(10_000), READ_WRITE)).unwrap();
    let space = machine.capture();
    for run in 0..300 {
        let pages = if run == 100 { 10_000 } else { 10 };
        (0..pages).for_each(|page| machine.write(address(page), &[1]).unwrap());
        assert!(run == 0 || (100..=101).contains(&run) || machine.heated_pages() == 0, "run {run}");
        machine.activate(&space);
        assert!(machine.hot_pages() <= 10);
    }
}

#[test]
fn a_fixed_mapping_never_replaces_the_hosts_memory() {
    let mut machine = Machine::new().unwrap();
    let ours = Box::new(7u64);
    let page = &raw const *ours as u64 / PAGE * PAGE;
    assert!(machine.map(Mapping::anonymous(page..page + PAGE, READ_WRITE)).is_err());
    assert!(machine.view(page, 1).is_err());
    assert_eq!(*std::hint::black_box(ours), 7);
}
