//! Files of two types make the same table, whichever way they come together.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, StringArray};
use arrow::compute::cast;
use arrow::datatypes::DataType::{self, *};
use arrow::datatypes::TimeUnit::{Microsecond, Second};
use arrow::ipc::writer::FileWriter;
use datafusion_permafrost::*;

use crate::support::{Lab, lines};

fn samples() -> Vec<ArrayRef> {
    let typed =
        |text: &str, data_type: DataType| cast(&StringArray::from(vec![text]), &data_type).unwrap();
    vec![
        typed("true", Boolean),
        typed("-7", Int32),
        typed("12345678901", Int64),
        typed("200", UInt8),
        typed("0.5", Float32),
        typed("2.125", Float64),
        typed("10.75", Decimal128(6, 2)),
        typed("01310", Utf8),
        typed("text", Utf8View),
        typed("bytes", Binary),
        typed("2021-01-31", Date32),
        typed("2021-01-31T10:00:00", Timestamp(Second, None)),
        typed("2021-01-31T10:00:00.5Z", Timestamp(Microsecond, Some("UTC".into()))),
    ]
}

async fn table(lab: &Lab, location: &str) -> Result<(DataType, Vec<String>)> {
    let batch = lab.thaw(location).await?;
    Ok((batch.column(0).data_type().clone(), lines(&[batch])))
}

#[tokio::test]
async fn freeze_add_and_a_query_agree_on_each_pair_of_types() {
    let lab = Lab::new();
    let samples = samples();
    for (number, array) in samples.iter().enumerate() {
        let batch = RecordBatch::try_from_iter([("x", Arc::clone(array))]).unwrap();
        let mut writer = FileWriter::try_new(Vec::new(), batch.schema_ref()).unwrap();
        writer.write(&batch).unwrap();
        lab.write(&format!("{number:02}.arrow"), writer.into_inner().unwrap());
    }
    let options = FreezeFileOptions::new(WriteOptions::new().with_level(1));
    let mut tables = 0;
    for (one, other) in (0..samples.len()).flat_map(|other| (0..other).map(move |one| (one, other)))
    {
        let inputs = [one, other].map(|number| lab.path(&format!("{number:02}.arrow")));
        let inputs = [inputs[0].as_str(), inputs[1].as_str()];
        let name = |way: &str| format!("{one}-{other}/{way}");
        for (number, input) in inputs.iter().enumerate() {
            let archive = lab.path(&name(&format!("apart/{number}.pf")));
            freeze_file(&lab.ctx, input, &archive, &options).await.unwrap();
        }
        let _ = freeze_files(&lab.ctx, &inputs, &lab.path(&name("together.pf")), &options).await;
        let _ =
            add(&lab.ctx, &inputs, &lab.path(&name("added/")), &AddOptions::new(options.clone()))
                .await;

        let queried = table(&lab, &name("apart/")).await.ok();
        for way in ["together.pf", "added/"] {
            let types = [one, other].map(|number| samples[number].data_type());
            assert_eq!(table(&lab, &name(way)).await.ok(), queried, "{way} of {types:?}");
        }
        tables += usize::from(queried.is_some());
    }
    assert!(tables > 60, "{tables}");
}
