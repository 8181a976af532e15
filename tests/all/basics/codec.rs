//! Frames and stream elements.

use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use wasmill_abi::attr::{self, Header, Window};
use wasmill_abi::{Frame, Frames, Parts, Tag};
use wasmill_engine::element::{StreamElement, StreamStatus};

fn bytes() -> impl Strategy<Value = Vec<u8>> {
    vec(any::<u8>(), 0..40)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn frames_read_back_whole_or_not_at_all(
        frames in vec((any::<(u8, u16, Option<i64>)>(), option::of(bytes()), option::of(bytes()), bytes()), 1..8),
    ) {
        let written: Vec<_> = frames.iter().map(|((tag, input, time), key, value, attrs)| {
            Parts { tag: Tag(*tag), input: *input, time: *time, key: key.as_deref(), value: value.as_deref(), attrs }
        }).collect();
        let mut batch = Vec::new();
        written.iter().for_each(|parts| parts.write(&mut batch));
        prop_assert_eq!(Frames::new(&batch).map(Parts::from).collect::<Vec<_>>(), &*written);
        let first = Frame::parse(&batch).unwrap();
        prop_assert!(first.is_consistent());
        prop_assert!((0..first.bytes().len()).all(|len| Frame::parse(&batch[..len]).is_none()));
    }

    #[test]
    fn attributes_are_found_among_unknown_ones(
        (start, end, firing) in any::<(i64, i64, u32)>(), name in bytes(), value in option::of(bytes()), unknown in bytes(),
    ) {
        let (window, header) = (Window { start, end, firing }, Header { name: &name, value: value.as_deref() });
        let mut encoded = Vec::new();
        attr::write(&mut encoded, 200, &unknown);
        header.write(&mut encoded);
        window.write(&mut encoded);
        let attrs = attr::Attrs::new(&encoded);
        prop_assert_eq!((attrs.window(), attrs.position()), (Some(window), None));
        prop_assert_eq!(attrs.headers().collect::<Vec<_>>(), [header]);
    }

    #[test]
    fn all_four_elements_read_back(time in any::<i64>(), value in bytes()) {
        let mut record = Vec::new();
        Parts::record(&value).write(&mut record);
        prop_assert_eq!(record.len(), 12 + value.len());
        let elements = [
            StreamElement::Watermark(time),
            StreamElement::Record(Frame::parse(&record).unwrap()),
            StreamElement::Status(StreamStatus::Idle),
            StreamElement::LatencyMarker(time),
            StreamElement::Status(StreamStatus::Active),
        ];
        let mut batch = Vec::new();
        elements.iter().for_each(|element| element.encode(&mut batch));
        let read: Vec<_> = Frames::new(&batch).map(StreamElement::decode).collect();
        prop_assert_eq!(format!("{read:?}"), format!("{elements:?}"));
    }
}
