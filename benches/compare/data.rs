//! The tables that are measured.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use datafusion::arrow::array::{
    ArrayRef, Float64Array, Int32Array, Int64Array, RecordBatch, StringArray, TimestampSecondArray,
};
use datafusion::arrow::compute::{DatePart, date_part};
use datafusion::parquet::arrow::ArrowWriter;
use rand::distr::weighted::WeightedIndex;
use rand::prelude::*;

const REGIONS: [(&str, u32); 5] =
    [("Sudeste", 42), ("Nordeste", 27), ("Sul", 14), ("Norte", 9), ("Centro-Oeste", 8)];
const START_OF_2020: i64 = 1_577_836_800;
const FIVE_YEARS: i64 = 1827 * 86_400;

pub fn parquet_files(folder: &Path) -> anyhow::Result<Vec<PathBuf>> {
    let mut paths: Vec<PathBuf> =
        std::fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<anyhow::Result<_>>()?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "parquet"));
    paths.sort();
    Ok(paths)
}

/// Writes a million rows of `vendas`, and TPC-H's two large tables at scale 0.1.
pub fn generate(work: &Path) -> anyhow::Result<Vec<PathBuf>> {
    let folder = work.join("generated");
    std::fs::create_dir(&folder)?;
    write(&folder.join("vendas.parquet"), vendas(1_000_000))?;
    for name in ["lineitem", "orders"] {
        write(&folder.join(name).with_extension("parquet"), crate::tpch::table(name, 0.1))?;
    }
    parquet_files(&folder)
}

pub fn write(
    path: &Path,
    batches: impl Iterator<Item = anyhow::Result<RecordBatch>>,
) -> anyhow::Result<()> {
    let mut writer = None;
    for batch in batches {
        let batch = batch?;
        match &mut writer {
            Some(writer) => writer,
            empty => empty.insert(ArrowWriter::try_new(
                std::fs::File::create(path)?,
                batch.schema(),
                None,
            )?),
        }
        .write(&batch)?;
    }
    writer.map(ArrowWriter::close).transpose()?;
    Ok(())
}

/// Five years of sales in time order. The price is uniform and independent of the product.
pub fn vendas(rows: i64) -> impl Iterator<Item = anyhow::Result<RecordBatch>> {
    const BATCH: i64 = 10_000;
    let mut rng = StdRng::seed_from_u64(42);
    (0..rows / BATCH).map(move |batch| {
        let moment = |batch: i64| START_OF_2020 + FIVE_YEARS * batch * BATCH / rows;
        let mut moments: Vec<i64> =
            (0..BATCH).map(|_| rng.random_range(moment(batch)..moment(batch + 1))).collect();
        moments.sort_unstable();
        let data = TimestampSecondArray::from(moments);
        let shares = WeightedIndex::new(REGIONS.map(|(_, share)| share))?;
        let quantities: Vec<i32> = (0..BATCH).map(|_| rng.random_range(1..=20)).collect();
        let cents: Vec<i32> = (0..BATCH).map(|_| rng.random_range(500..=50_000)).collect();
        let money = |cents: i32| f64::from(cents) / 100.0;
        let columns: [(&str, ArrayRef); 9] = [
            (
                "id",
                Arc::new(Int64Array::from_iter_values((1..=BATCH).map(|row| batch * BATCH + row))),
            ),
            ("data", Arc::new(data.clone())),
            ("ano", date_part(&data, DatePart::Year)?),
            ("mes", date_part(&data, DatePart::Month)?),
            (
                "regiao",
                Arc::new(StringArray::from_iter_values(
                    (0..BATCH).map(|_| REGIONS[shares.sample(&mut rng)].0),
                )),
            ),
            (
                "produto",
                Arc::new(StringArray::from_iter_values(
                    (0..BATCH).map(|_| format!("PROD-{:04}", rng.random_range(1..=200))),
                )),
            ),
            ("quantidade", Arc::new(Int32Array::from(quantities.clone()))),
            (
                "preco_unitario",
                Arc::new(Float64Array::from_iter_values(cents.iter().copied().map(money))),
            ),
            (
                "total",
                Arc::new(Float64Array::from_iter_values(
                    quantities.iter().zip(&cents).map(|(count, cents)| money(count * cents)),
                )),
            ),
        ];
        Ok(RecordBatch::try_from_iter(columns)?)
    })
}
