//! Checking, mending and keeping archives. Each function returns its report as JSON.

use datafusion_permafrost as permafrost;
use permafrost::{
    AddOptions, CheckOptions, DiffOptions, ExtractOptions, Filter, PruneOptions, RepairOptions,
    RetrieveOptions, SalvageOptions, VerifyOptions,
};
use pyo3::prelude::*;

use crate::engine::Engine;
use crate::options::Options;

#[pyfunction]
pub fn audit(py: Python<'_>, path: &str, key_file: Option<&str>) -> PyResult<String> {
    let engine = Engine::get(py)?;
    engine.report(py, async { permafrost::audit(&engine.with_key_file(key_file)?, path).await })
}

#[pyfunction]
pub fn verify(
    py: Python<'_>,
    path: &str,
    deep: bool,
    digest: Option<&str>,
    options: &Options,
) -> PyResult<String> {
    let (engine, checks) =
        (Engine::get(py)?, VerifyOptions::new().with_deep(deep).with_read(options.read.clone()));
    let checks = digest.iter().fold(checks, VerifyOptions::with_expected_digest);
    engine.report(py, permafrost::verify(&engine.session, path, &checks))
}

#[pyfunction]
pub fn repair(
    py: Python<'_>,
    path: &str,
    output: Option<String>,
    copies: Vec<String>,
    overwrite: bool,
) -> PyResult<String> {
    let (engine, options) = (Engine::get(py)?, RepairOptions::new().with_overwrite(overwrite));
    let options = output.into_iter().fold(options, RepairOptions::with_output);
    let options = copies.into_iter().fold(options, RepairOptions::with_copy);
    engine.report(py, permafrost::repair(&engine.session, path, &options))
}

#[pyfunction]
pub fn salvage(
    py: Python<'_>,
    path: &str,
    output: &str,
    keep_partial: bool,
    overwrite: bool,
    options: &Options,
) -> PyResult<String> {
    let job = SalvageOptions::new().with_keep_partial(keep_partial).with_overwrite(overwrite);
    let (engine, job) = (Engine::get(py)?, job.with_read(options.read.clone()));
    engine.report(py, permafrost::salvage(&engine.session, path, output, &job))
}

#[pyfunction]
pub fn add(
    py: Python<'_>,
    inputs: Vec<String>,
    folder: &str,
    flags: (bool, bool, bool),
    same_content: Option<&str>,
    source_name: Option<String>,
    options: &Options,
) -> PyResult<String> {
    let (engine, inputs) = (Engine::get(py)?, Vec::from_iter(inputs.iter().map(String::as_str)));
    let (replace, force, delete_source) = flags;
    let options = AddOptions::new(options.for_files()).with_replace(replace).with_force(force);
    let options = options.with_delete_source(delete_source);
    let options = source_name.into_iter().fold(options, AddOptions::with_source_name);
    engine.report(py, async {
        let same_content = same_content.map(str::parse).transpose()?;
        let options = same_content.into_iter().fold(options, AddOptions::with_same_content);
        permafrost::add(&engine.session, &inputs, folder, &options).await
    })
}

#[pyfunction]
pub fn check(
    py: Python<'_>,
    files: Vec<String>,
    archive: &str,
    values: bool,
    options: &Options,
) -> PyResult<String> {
    let (engine, files) = (Engine::get(py)?, Vec::from_iter(files.iter().map(String::as_str)));
    let job = CheckOptions::new().with_values(values).with_read(options.read.clone());
    engine.report(py, permafrost::check(&engine.session, &files, archive, &job))
}

#[pyfunction]
pub fn extract(
    py: Python<'_>,
    path: &str,
    output: &str,
    sources: Vec<String>,
    overwrite: bool,
    options: &Options,
) -> PyResult<String> {
    let job = ExtractOptions::new().with_sources(sources).with_overwrite(overwrite);
    let (engine, job) = (Engine::get(py)?, job.with_read(options.read.clone()));
    engine.report(py, permafrost::extract(&engine.session, path, output, &job))
}

#[pyfunction]
pub fn diff(
    py: Python<'_>,
    left: &str,
    right: &str,
    by: Vec<String>,
    options: &Options,
) -> PyResult<String> {
    let job = DiffOptions::new().with_key(by).with_input(options.input.clone());
    let (engine, job) = (Engine::get(py)?, job.with_read(options.read.clone()));
    engine.report(py, permafrost::diff(&engine.session, left, right, &job))
}

#[pyfunction]
pub fn compact(py: Python<'_>, folder: &str, key_file: Option<&str>) -> PyResult<String> {
    let engine = Engine::get(py)?;
    engine.report(py, async { permafrost::compact(&engine.with_key_file(key_file)?, folder).await })
}

#[pyfunction]
pub fn prune(
    py: Python<'_>,
    folder: &str,
    delete: bool,
    key_file: Option<&str>,
) -> PyResult<String> {
    let (engine, options) = (Engine::get(py)?, PruneOptions::new().with_delete(delete));
    engine.report(py, async {
        permafrost::prune(&engine.with_key_file(key_file)?, folder, &options).await
    })
}

#[pyfunction]
pub fn retrieve(
    py: Python<'_>,
    folder: &str,
    condition: Option<String>,
    restore: (u32, String),
    flags: (bool, bool),
    options: &Options,
) -> PyResult<String> {
    let (engine, (days, tier), (yes, wait)) = (Engine::get(py)?, restore, flags);
    let job = RetrieveOptions::new().with_days(days).with_restore(yes).with_wait(wait);
    let job = condition.map(Filter::sql).into_iter().fold(job, RetrieveOptions::with_filter);
    engine.report(py, async {
        let job = job.with_tier(tier.parse()?).with_read(options.read.clone());
        permafrost::retrieve(&engine.session, folder, &job).await
    })
}
