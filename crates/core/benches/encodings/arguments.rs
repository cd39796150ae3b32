//! The command line.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use permafrost_format::options::WriteOptions;

use crate::Result;

pub const USAGE: &str = "\
Measures the encodings on a folder of Parquet files.

Usage: cargo bench -p permafrost-core --bench encodings -- --corpus FOLDER [OPTIONS]

  --corpus FOLDER  An absolute path, or one from crates/core, where Cargo runs this
  --tables A,B     Only A.parquet and B.parquet
  --columns        Each column too, with its predictors
  --codec NAME     zstd or lzma2
  --level N        The codec's level
  --chunk-rows N   The most rows in a chunk
  --runs N         How often to time each step (default 5)

The codec, level and chunk size default to the writer's.
";

pub struct Arguments {
    pub folder: PathBuf,
    /// Empty for all.
    pub tables: Vec<String>,
    pub per_column: bool,
    pub options: WriteOptions,
    pub runs: usize,
}

impl Arguments {
    /// `None` without `--corpus`, whatever filters and flags `cargo test` may have passed.
    pub fn parse(words: Vec<String>) -> Result<Option<Self>> {
        let has = |flag: &str| words.iter().any(|word| word == flag);
        if !has("--corpus") || has("--help") {
            return Ok(None);
        }
        let mut arguments = Self {
            folder: PathBuf::new(),
            tables: Vec::new(),
            per_column: false,
            options: WriteOptions::new(),
            runs: 5,
        };
        // `cargo bench` adds this flag.
        let mut words = words.into_iter().filter(|word| word != "--bench");
        while let Some(flag) = words.next() {
            arguments.set(&flag, &mut words).map_err(|error| format!("{flag}: {error}"))?;
        }
        arguments.options.validate()?;
        Ok(Some(arguments))
    }

    fn set(&mut self, flag: &str, words: &mut impl Iterator<Item = String>) -> Result<()> {
        let mut value = || words.next().ok_or("it needs a value");
        match flag {
            "--corpus" => self.folder = value()?.into(),
            "--tables" => self.tables = value()?.split(',').map(str::to_owned).collect(),
            "--columns" => self.per_column = true,
            "--codec" => self.options = self.options.clone().set("codec", &value()?)?,
            "--level" => self.options = self.options.clone().set("level", &value()?)?,
            "--chunk-rows" => self.options = self.options.clone().set("chunk_rows", &value()?)?,
            "--runs" => self.runs = value()?.parse::<NonZeroUsize>()?.get(),
            _ => return Err("there is no such option; see --help".into()),
        }
        Ok(())
    }
}
