//! What parity costs in size, time and memory.

use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::Path;
use std::process::Command;

use arrow::array::RecordBatch;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use permafrost_format::layout::v2::parity::Span;
use permafrost_format::options::WriteOptions;

use crate::Result;
use crate::archives::{Lab, THREADS, size, zero};
use crate::measure::{Times, peak_megabytes};

const RUNS: usize = 3;
const PERCENT: u32 = 2;
const LARGE_MEGABYTES: usize = 200;

pub fn tables(lab: &Lab, folder: &Path) -> Result<()> {
    let mut paths: Vec<_> =
        fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<Result<_>>()?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "parquet"));
    paths.sort();
    // Each with parity and without.
    let files = [(PERCENT, lab.path("with.pf")), (0, lab.path("without.pf"))];
    let (mut all_freezes, mut all_scans) = ([Times::default(); 2], [Times::default(); 2]);
    for path in paths {
        let reader = ParquetRecordBatchReaderBuilder::try_new(File::open(&path)?)?;
        let batches: Vec<RecordBatch> =
            reader.with_batch_size(8192).build()?.collect::<std::result::Result<_, _>>()?;
        let (mut freezes, mut scans) = ([Times::NEVER; 2], [Times::NEVER; 2]);
        for _ in 0..RUNS {
            for (side, (percent, file)) in files.iter().enumerate() {
                let options = WriteOptions::new().with_level(3).with_parity(*percent);
                let freeze = Times::of(|| lab.freeze(batches.clone().into_iter(), file, options))?;
                freezes[side] = freezes[side].least(freeze);
                scans[side] = scans[side].least(Times::of(|| lab.scan(file))?);
            }
        }
        let (with, without) = (size(&files[0].1)?, size(&files[1].1)?);
        let growth = 100.0 * (with as f64 / without as f64 - 1.0);
        println!("{}: {without} bytes, and {growth:.2}% more with parity", path.display());
        for side in 0..2 {
            all_freezes[side] = all_freezes[side].plus(freezes[side]);
            all_scans[side] = all_scans[side].plus(scans[side]);
        }
    }
    all_freezes[0]
        .print_against(all_freezes[1], "freezing all at level 3, with parity and without");
    all_scans[0].print_against(all_scans[1], "scanning all, with parity and without");
    Ok(())
}

fn par2(verb: &str, arguments: &[&str], path: &Path) -> Result<()> {
    let mut command = Command::new("par2");
    let output =
        command.args([verb, "-qq", &format!("-t{THREADS}")]).args(arguments).arg(path).output()?;
    if output.status.success() { Ok(()) } else { Err(format!("par2: {output:?}").into()) }
}

/// Makes the parity of a file that has none, and stores it beside that as `par2` does.
fn make_parity(path: &Path, output: &Path) -> Result<()> {
    let (input, mut output) = (File::open(path)?, File::create(output)?);
    let fetch = |range: Range<u64>| {
        let mut bytes = vec![0; (range.end - range.start) as usize];
        (&input).seek(SeekFrom::Start(range.start))?;
        (&input).read_exact(&mut bytes)?;
        Ok(bytes.into())
    };
    let span = Span::new(0..size(path)?, PERCENT, 0);
    for pass in 0..span.passes() {
        for frame in span.encode(&[0; 16], pass, &fetch)? {
            output.write_all(&frame.bytes)?;
        }
    }
    Ok(())
}

fn zero_a_hundredth(path: &Path) -> Result<()> {
    let size = size(path)?;
    let start = size / 2;
    // Of one span, in a file that has several.
    zero(path, start..start + size.min(LARGE_MEGABYTES as u64 * 1_000_000) / 100)
}

fn repair(lab: &Lab, path: &Path) -> Result<()> {
    if lab.repair(path)? { Ok(()) } else { Err("it was not repaired".into()) }
}

pub fn beside_par2(lab: &Lab) -> Result<()> {
    let (ours, theirs) = (lab.path("ours.pf"), lab.path("par2/theirs.pf"));
    lab.freeze_noise(LARGE_MEGABYTES, PERCENT, &ours)?;
    let [mut our_make, mut their_make, mut our_repair, mut their_repair] = [Times::NEVER; 4];
    for _ in 0..RUNS {
        lab.freeze_noise(LARGE_MEGABYTES, 0, &theirs)?;
        our_make = our_make.least(Times::of(|| make_parity(&theirs, &lab.path("parity")))?);
        their_make =
            their_make.least(Times::of(|| par2("create", &[&format!("-r{PERCENT}")], &theirs))?);
        zero_a_hundredth(&ours)?;
        our_repair = our_repair.least(Times::of(|| repair(lab, &ours))?);
        zero_a_hundredth(&theirs)?;
        their_repair = their_repair
            .least(Times::of(|| par2("repair", &[], &theirs.with_extension("pf.par2")))?);
        fs::remove_dir_all(lab.path("par2"))?;
    }
    their_make.print_against(our_make, "making parity, par2 and ours");
    their_repair.print_against(our_repair, "repairing a burst, par2 and ours");
    Ok(())
}

/// Each step runs in a process of its own, because a peak never falls.
pub fn memory(lab: &Lab) -> Result<()> {
    let path = lab.path("large.pf");
    for megabytes in [LARGE_MEGABYTES, 10 * LARGE_MEGABYTES] {
        for step in ["freeze", "scan", "repair"] {
            let mut command = Command::new(std::env::current_exe()?);
            if !command
                .args(["peak", step])
                .arg(&path)
                .arg(megabytes.to_string())
                .status()?
                .success()
            {
                return Err(format!("{step} failed").into());
            }
            zero_a_hundredth(&path)?;
        }
    }
    Ok(())
}

pub fn print_peak(lab: &Lab, step: &str, path: &Path, megabytes: usize) -> Result<()> {
    match step {
        "freeze" => lab.freeze_noise(megabytes, PERCENT, path)?,
        "scan" => lab.scan(path)?,
        _ => repair(lab, path)?,
    }
    println!("{step} of {megabytes} MB: {:.1} MB at the peak", peak_megabytes()?);
    Ok(())
}
