//! Reads an archive from a slice of bytes, with no runtime, store or query engine.
//!
//! `cargo run -p permafrost-format --example read_bytes < sales.permafrost`

use std::io::Read;

use permafrost_format::Result;
use permafrost_format::options::ReadOptions;
use permafrost_format::read::ArchiveBytes;

fn main() -> Result<()> {
    let mut bytes = Vec::new();
    std::io::stdin().read_to_end(&mut bytes)?;

    let archive = ArchiveBytes::open(&bytes, &ReadOptions::new())?;
    for field in archive.schema().fields() {
        println!("{:?}: {}", field.name(), field.data_type());
    }
    for (chunk, batch) in archive.batches().enumerate() {
        println!("chunk {chunk}: {} rows", batch?.num_rows());
    }
    Ok(())
}
