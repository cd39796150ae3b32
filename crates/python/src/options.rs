//! The keywords of one call, sorted into the library's kinds of options.

use datafusion_permafrost::{
    FreezeFileOptions, InputOptions, Key, ReadOptions, Result, WriteOptions, parse_column_types,
};
use pyo3::prelude::*;

use crate::errors;

#[pyclass(frozen, module = "datafusion_permafrost._native")]
#[derive(Default)]
pub struct Options {
    pub write: WriteOptions,
    pub read: ReadOptions,
    pub input: InputOptions,
    types_from: Option<String>,
    arguments: Arguments,
}

/// Settings and a key.
type Arguments = (Vec<(String, String)>, Option<Vec<u8>>);

#[pymethods]
impl Options {
    #[new]
    fn new(py: Python<'_>, settings: Vec<(String, String)>, key: Option<&[u8]>) -> PyResult<Self> {
        Self::parse(&settings, key).map_err(|error| errors::to_python(py, &error))
    }

    /// Lets it be pickled, for another process.
    fn __getnewargs__(&self) -> Arguments {
        self.arguments.clone()
    }
}

impl Options {
    fn parse(settings: &[(String, String)], key: Option<&[u8]>) -> Result<Self> {
        let Self { mut write, mut read, mut input, mut types_from, .. } = Self::default();
        if let Some(key) = key.map(Key::new).transpose()? {
            (write, read) = (write.with_key(key.clone()), read.with_key(key));
        }
        for (name, value) in settings {
            match name.as_str() {
                "key_file" => {
                    (write, read) = (write.with_key_file(value), read.with_key_file(value))
                }
                "verify" | "repair" => read = read.set(name, value)?,
                "overwrite" => write = write.with_overwrite(value == "true"),
                "types" => input = input.with_types(parse_column_types(value)?),
                "types_from" => types_from = Some(value.clone()),
                name if InputOptions::NAMES.contains(&name) => input = input.set(name, value)?,
                _ => write = write.set(name, value)?,
            }
        }
        let arguments = (settings.to_vec(), key.map(<[u8]>::to_vec));
        Ok(Self { write, read, input, types_from, arguments })
    }

    pub fn for_files(&self) -> FreezeFileOptions {
        let options = FreezeFileOptions::new(self.write.clone())
            .with_input(self.input.clone())
            .with_read(self.read.clone());
        self.types_from.iter().fold(options, FreezeFileOptions::with_types_from)
    }
}
