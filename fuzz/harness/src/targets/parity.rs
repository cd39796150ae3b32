//! The fuzz target for parity.

use std::sync::LazyLock;

use bytes::Bytes;
use permafrost_format::layout::v2::parity::Span;

use super::{FORMAT_2, Input, MOST_FILLER_BYTES, RAW, VERIFY, damage, take};
use crate::archives;
use crate::draft::format2::{CHECKSUMS, FRAME_HEAD_BYTES, INDEX, SPARE_INDEX, index_json, seal};
use crate::draft::{compress, trailer, varint};
use crate::samples::Sample;

/// The file is cut off after a span, and a frame with any descriptor follows.
const FORGED_DESCRIPTOR: u8 = RAW;
/// The index has any JSON, or with the flag below, the spare index has.
const FORGED_INDEX: u8 = VERIFY;
const IN_SPARE: u8 = FORMAT_2;

static SAMPLES: LazyLock<[Sample; 4]> = LazyLock::new(|| {
    [
        Sample::new(1000, 2),
        Sample::new(6000, 50),
        Sample::in_spans(8000, 20, 3000),
        Sample::new(30_000, 5),
    ]
});

/// Sections: a sample, a cut and a burst; flips; what is forged.
pub(super) fn run(mut input: Input) -> bool {
    let mut choices = input.section();
    let sample = &SAMPLES[usize::from(take::<1>(&mut choices)[0]) % SAMPLES.len()];
    let [cut, burst_start, burst_length] =
        [(); 3].map(|()| usize::from(u16::from_le_bytes(take(&mut choices))));
    let (flips, forged) = (input.section(), input.section());
    let mut file = match (input.has(FORGED_DESCRIPTOR), input.has(FORGED_INDEX)) {
        (true, _) => with_descriptor(sample, forged),
        (_, true) => with_index(sample, forged, input.has(IN_SPARE)),
        _ => sample.file.to_vec(),
    };
    file.truncate(file.len().saturating_sub(cut));
    file.iter_mut().skip(burst_start).take(burst_length).for_each(|byte| *byte = 0);
    damage(&mut file, flips);
    let file = Bytes::from(file);
    let salvaged = archives::salvage_with(&file, true);
    if !input.has(FORGED_DESCRIPTOR | FORGED_INDEX) {
        let survives = sample.survives(file);
        assert!(!survives || salvaged.unwrap().0.complete);
        return survives;
    }
    let _ = archives::scan(&file, true);
    let (report, after) = archives::repair(&file, std::slice::from_ref(&file));
    assert!(if report.ok { archives::verify(&after, false).ok } else { after == file });
    salvaged.is_ok_and(|(report, _)| report.complete)
}

fn file_id(sample: &Sample) -> [u8; 16] {
    *sample.file[10..].first_chunk().unwrap()
}

/// `forged` is the numbers of a descriptor, and then the rest of the file.
fn with_descriptor(sample: &Sample, mut forged: &[u8]) -> Vec<u8> {
    let numbers: [u8; 28] = take(&mut forged);
    let mut reader = numbers.as_slice();
    let (start, length) =
        (u64::from_le_bytes(take(&mut reader)), u32::from_le_bytes(take(&mut reader)));
    let end = start.saturating_add(length.into()).min(MOST_FILLER_BYTES / 8);
    let mut file = sample.file.to_vec();
    file.resize(end as usize, 0);
    let checksum = crc32fast::hash(&[&file_id(sample)[..], &numbers].concat());
    let sealed = [&numbers[..], &checksum.to_le_bytes(), forged].concat();
    [file, seal(CHECKSUMS, &file_id(sample), end, &sealed, 0).0].concat()
}

fn with_index(sample: &Sample, json: &[u8], is_spare: bool) -> Vec<u8> {
    let last = sample.spans.last().unwrap();
    let stored = compress(json);
    let payload = [varint(stored.len()), stored].concat();
    if is_spare {
        let offset = last.end() - u64::from(last.spare_index);
        let mut sealed = [&(payload.len() as u32).to_le_bytes()[..], &payload].concat();
        sealed.resize(sealed.len().max(last.spare_index as usize - FRAME_HEAD_BYTES), 0);
        let (frame, _) = seal(SPARE_INDEX, &file_id(sample), offset, &sealed, 0);
        return [&sample.file[..offset as usize], &frame].concat();
    }
    let (frame, digest) = seal(INDEX, &file_id(sample), last.frames_end(), &payload, 0);
    let trailer = trailer((frame.len() as u32).to_le_bytes(), &digest);
    [&sample.file[..last.frames_end() as usize], &frame, &trailer].concat()
}

/// Damage that parity undoes, and forgeries that are true.
pub(crate) fn seeds() -> Vec<Vec<u8>> {
    let flip = [0xf0, 2, 1];
    let mut seeds = Vec::new();
    for (number, sample) in (0..).zip(SAMPLES.iter()) {
        let json = index_json(&sample.file);
        let first: &Span = &sample.spans[0];
        let descriptor_start = first.end() as usize + FRAME_HEAD_BYTES;
        let (numbers, rest) = sample.file[descriptor_start..].split_at(28);
        seeds.extend([
            Input::join(0, &[&[number], &flip]),
            Input::join(0, &[&[number, 200, 0, 10, 0, 20, 0], b""]),
            Input::join(FORGED_INDEX, &[&[number], &flip, &json]),
            Input::join(FORGED_INDEX | IN_SPARE, &[&[number], b"", &json]),
            Input::join(FORGED_DESCRIPTOR, &[&[number], &flip, &[numbers, &rest[4..]].concat()]),
        ]);
    }
    seeds
}
