//! What parity costs and what it survives, beside `par2`. Linux only, for its CPU times and peaks.

mod archives;
mod costs;
mod measure;
mod survival;

use std::path::Path;

use archives::Lab;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const USAGE: &str = "\
Usage: cargo bench -p permafrost-core --bench parity -- PART...

  tables FOLDER   size, freeze time and scan time of each Parquet file, with and without parity
  par2            making parity for 200 MB, and repairing a burst of 1% in it
  memory          the peaks for 200 MB and for ten times that
  survival        the flips, bursts and lost ends that are repaired, at 2, 5 and 10%";

fn main() -> Result<()> {
    let mut arguments =
        std::env::args().skip(1).filter(|argument| argument != "--bench").peekable();
    if arguments.peek().is_none() {
        println!("{USAGE}");
    }
    let lab = Lab::new()?;
    while let Some(part) = arguments.next() {
        let mut value = || arguments.next().ok_or(USAGE);
        match part.as_str() {
            "tables" => costs::tables(&lab, Path::new(&value()?))?,
            "par2" => costs::beside_par2(&lab)?,
            "memory" => costs::memory(&lab)?,
            "peak" => costs::print_peak(&lab, &value()?, Path::new(&value()?), value()?.parse()?)?,
            "survival" => survival::table(&lab)?,
            _ => return Err(USAGE.into()),
        }
    }
    Ok(())
}
