//! Right or loud: flips, truncation, and rescuing what is left.

use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryArray, RecordBatch};
use datafusion_permafrost::*;
use object_store::ObjectStoreExt;
use object_store::memory::InMemory;

use crate::support::{Lab, lines, sales};

async fn archive(
    lab: &Lab,
    version: u8,
    rows: usize,
    chunk_rows: usize,
) -> (Vec<u8>, Vec<ChunkAudit>) {
    let options = format!(
        "format_version {version}, chunk_rows {chunk_rows}, partition_by 'ano', codec 'zstd', level 1, parity 0"
    );
    lab.rows(&format!("COPY ({}) TO '@/good.pf' OPTIONS ({options})", sales(rows))).await;
    (lab.read("good.pf"), audit(&lab.ctx, &lab.path("good.pf")).await.unwrap().index_entries)
}

async fn every_flip_and_truncation_is_noticed(version: u8) {
    let (lab, store) = (Lab::new(), Arc::new(InMemory::new()));
    lab.ctx.register_object_store(&"memory://".parse().unwrap(), store.clone());
    let (good, _) = archive(&lab, version, 20, 12).await;
    let expected = lab.thaw("good.pf").await.unwrap();
    for position in 0..good.len() {
        let mut flipped = good.clone();
        flipped[position] ^= 1 << (position % 8);
        for (what, bytes) in [("flip", flipped), ("cut", good[..position].to_vec())] {
            store.put(&"t.pf".into(), bytes.into()).await.unwrap();
            assert!(
                !verify(&lab.ctx, "memory:///t.pf", &VerifyOptions::new()).await.unwrap()[0].ok,
                "{what} at {position}"
            );
            match lab.thaw_from("memory:///t.pf", UnfreezeOptions::new()).await {
                Ok(rows) => assert!(what == "flip" && rows == expected, "{what} at {position}"),
                Err(error) => {
                    assert_eq!(
                        (error.kind(), error.path()),
                        (ErrorKind::Damaged, Some("memory:///t.pf")),
                        "{what} at {position}: {error}"
                    );
                    assert!(
                        error
                            .layer()
                            .is_some_and(|layer| what == "flip" || layer == Layer::Truncated),
                        "{what} at {position}: {error}"
                    );
                }
            }
            let unchecked =
                lab.thaw_from("memory:///t.pf", UnfreezeOptions::new().with_verify(false)).await;
            assert!(
                unchecked.err().is_none_or(|error| error.kind() != ErrorKind::Internal),
                "{what} at {position}"
            );
        }
    }
}

#[tokio::test]
async fn every_flip_and_truncation_of_format_1() {
    every_flip_and_truncation_is_noticed(1).await;
}

#[tokio::test]
async fn every_flip_and_truncation_of_format_2() {
    every_flip_and_truncation_is_noticed(2).await;
}

fn zero_end_of(bytes: &mut [u8], chunk: &ChunkAudit) {
    bytes[(chunk.byte_offset + chunk.byte_len) as usize - 64..][..64].fill(0);
}

#[tokio::test]
async fn damage_is_placed_and_spares_other_columns_and_chunks() {
    let lab = Lab::new();
    let (mut bytes, chunks) = archive(&lab, 2, 10_000, 2000).await;
    [1, 3].iter().for_each(|&chunk| zero_end_of(&mut bytes, &chunks[chunk]));
    bytes[30] ^= 1;
    lab.write("header.pf", &bytes);
    bytes[30] ^= 1;
    lab.write("t.pf", &bytes);
    let message = lab.error("SELECT total FROM '@/t.pf' WHERE ano = 2023").await.to_string();
    assert!(
        message.contains("t.pf: chunk 3: column \"total\"") && message.contains("salvage"),
        "{message}"
    );
    assert_eq!(lab.rows("SELECT count(DISTINCT regiao) FROM '@/t.pf'").await, ["4"]);
    assert_eq!(lab.rows("SELECT total FROM '@/t.pf' WHERE ano = 2022").await.len(), 2000);
    assert_eq!(lab.error("SELECT id FROM '@/header.pf'").await.layer(), Some(Layer::Header));
    let damage = "SELECT d.layer, d.columns, d.row_start, d.row_end, d.part_key FROM (SELECT unnest(damage) AS d FROM permafrost_verify('@/header.pf'))";
    assert_eq!(
        lab.rows(damage).await,
        [
            "header [] NULL NULL NULL",
            "chunk 1 [total] 2000 3999 2021",
            "chunk 3 [total] 6000 7999 2023"
        ]
    );
}

#[tokio::test]
async fn salvage_saves_every_intact_chunk_and_lists_the_rest() {
    let lab = Lab::new();
    for version in [1, 2] {
        let (good, chunks) = archive(&lab, version, 10_000, 2000).await;
        let all = lines(&[lab.thaw("good.pf").await.unwrap()]);
        let no_index =
            |bytes: &mut Vec<u8>| bytes.iter_mut().rev().take(200).for_each(|byte| *byte = 0);
        let hole = |bytes: &mut Vec<u8>| {
            bytes[chunks[1].byte_offset as usize + 100..chunks[2].byte_offset as usize + 100]
                .fill(0)
        };
        let cut = |bytes: &mut Vec<u8>| bytes.truncate(chunks[3].byte_offset as usize + 50);
        let no_header = |bytes: &mut Vec<u8>| bytes[..200].fill(0);
        type Harm<'a> = &'a dyn Fn(&mut Vec<u8>);
        let slip = |bytes: &mut Vec<u8>| _ = bytes.remove(chunks[1].byte_offset as usize + 400);
        let twice = |bytes: &mut Vec<u8>| bytes.extend_from_within(..);
        let prefix = |bytes: &mut Vec<u8>| bytes.insert(0, b'\n');
        let middle = (2000, Some(5999));
        let cases: [(&[Harm], _, _); 10] = [
            (&[], 0..0, None),
            (&[&no_index], 0..0, None),
            (&[&hole], 2000..6000, Some(middle)),
            (&[&cut], 6000..10_000, Some((6000, (version == 1).then_some(9999)))),
            (&[&hole, &no_index], 2000..6000, Some(middle)),
            (&[&slip], 2000..4000, Some((2000, Some(3999)))),
            (&[&twice], 0..0, None),
            (&[&prefix], 0..0, None),
            (&[&no_header], 0..0, None),
            (&[&no_header, &hole, &no_index], 2000..6000, Some(middle)),
        ];
        for (case, (harms, gone, lost)) in
            cases.into_iter().enumerate().take(if version == 1 { 7 } else { 10 })
        {
            let mut bytes = good.clone();
            harms.iter().for_each(|harm| harm(&mut bytes));
            lab.write("bad.pf", &bytes);
            let report = salvage(
                &lab.ctx,
                &lab.path("bad.pf"),
                &lab.path("saved.pf"),
                &SalvageOptions::new().with_overwrite(true),
            )
            .await
            .unwrap();
            let label = format!("format {version}, case {case}: {report:?}");
            assert_eq!(
                report.lost.iter().map(|rows| (rows.row_start, rows.row_end)).collect::<Vec<_>>(),
                Vec::from_iter(lost),
                "{label}"
            );
            assert_eq!(report.complete, gone.is_empty(), "{label}");
            assert!(
                lines(&[lab.thaw("saved.pf").await.unwrap()])
                    == [&all[..gone.start], &all[gone.end..]].concat(),
                "{label}"
            );
            assert!(lab.read("bad.pf") == bytes);
        }
    }
}

#[tokio::test]
async fn salvage_ignores_an_archive_that_is_stored_as_a_value() {
    let lab = Lab::new();
    let (mut inner, _) = archive(&lab, 2, 20, 20).await;
    inner.extend((0..200_000).map(|_| rand::random::<u8>()));
    let table = RecordBatch::try_from_iter([(
        "file",
        Arc::new(BinaryArray::from_iter_values([inner.as_slice(), b"last"])) as ArrayRef,
    )])
    .unwrap();
    lab.freeze(
        std::slice::from_ref(&table),
        "t.pf",
        WriteOptions::new().with_chunk_rows(1).with_level(1).with_parity(0),
    )
    .await
    .unwrap();
    let mut bytes = lab.read("t.pf");
    let first_chunk =
        audit(&lab.ctx, &lab.path("t.pf")).await.unwrap().index_entries[0].byte_offset as usize;
    bytes[..first_chunk + 20].fill(0);
    lab.write("t.pf", &bytes[..bytes.len() - 10]);
    lab.run(&["salvage", "t.pf", "-o", "saved.pf"]).fails(1, "rows 0-0");
    assert_eq!(lab.thaw("saved.pf").await.unwrap(), table.slice(1, 1));
    lab.run(&["salvage", "t.pf", "-o", "./t.pf", "--force"]).fails(1, "its own input");
}
