//! What a rewrite keeps, and what `compact` and `prune` leave alone.

use serde_json::{Value, json};

use super::*;

fn settings(audit: &Value) -> Value {
    let keys =
        ["version", "codec", "comment", "partition_cols", "expires_at", "parity_pct", "quant"];
    let names =
        Vec::from_iter(audit["sources"].as_array().unwrap().iter().map(|source| &source["name"]));
    json!([keys.map(|key| &audit[key]), audit["col_predictors"]["x"]["lossy"], names.first()])
}

#[tokio::test]
async fn every_rewrite_keeps_what_the_archive_said_of_itself() {
    let flags = "-c lzma2 --comment kept -p id -q low";
    for more in ["--expires 2040-02-03 --parity 9", "--retention-days 5"] {
        let lab = Lab::new();
        for (name, rows) in [("1", "1,0.5\n2,1.5"), ("2", "3,2.5\n4,3.5")] {
            lab.write(&format!("{name}.csv"), format!("id,x\n{rows}\n"));
            lab.line(&format!("freeze {name}.csv -o all/{name}.pf {flags} {more}")).ok();
        }
        let audit = |name: &str| {
            let mut audit = lab.line(&format!("audit {name} --json")).json();
            // Days of retention count from the moment of the last freeze.
            audit["expires_at"] = json!(audit["expires_at"].as_str().unwrap()[..10]);
            settings(&audit)
        };
        let expected = audit("all/1.pf");
        lab.line("salvage all/1.pf -o salvaged.pf").ok();
        lab.line("freeze all/1.pf -o frozen.pf").ok();
        create_table(&lab, "@/all/").await;
        lab.rows("DELETE FROM t WHERE id = 2").await;
        assert_eq!(
            [audit("salvaged.pf"), audit("frozen.pf"), audit("all/1.pf")],
            [(); 3].map(|()| expected.clone())
        );
        assert_eq!(lab.line("compact all/ --json").json()["files_after"], 1);
        let merged =
            lab.files().into_iter().find(|name| name.starts_with("all/compacted")).unwrap();
        assert_eq!(audit(&merged), expected);
        lab.line("freeze all/ -o other.pf --comment new").ok();
        assert_eq!(lab.line("audit other.pf --json").json()["comment"], "new");
    }
}

#[tokio::test]
async fn compact_copies_full_chunks_and_claims_only_an_order_that_it_has() {
    let (lab, options) = (Lab::new(), adding(quick().with_partition_by(["id"])));
    let inputs = [export(&lab, "1.csv", 16..32), export(&lab, "2.csv", 0..16)];
    add(&lab.ctx, &[&inputs[0], &inputs[1]], &lab.path("all/"), &options).await.unwrap();
    let other = adding(quick().with_comment("another"));
    add(&lab.ctx, &[&export(&lab, "3.csv", 32..33)], &lab.path("all/"), &other).await.unwrap();
    let report = compact(&lab.ctx, &lab.path("all/")).await.unwrap();
    assert_eq!((report.files_after, report.chunks_copied, report.chunks_merged), (2, 4, 0));
    assert!(audit_all(&lab.ctx, &lab.path("all/")).await.unwrap()[0].partition_cols.is_empty());
    assert!(ids_in(&lab, "@/all/").await.into_iter().eq(0..33));
}

#[tokio::test]
async fn prune_deletes_only_what_has_expired_and_only_if_told_to() {
    let lab = Lab::new();
    for (id, flags) in [(1, "--expires 2001-01-01"), (2, "--expires 9999-01-01"), (3, "")] {
        export(&lab, &format!("{id}.csv"), [id]);
        lab.line(&format!("add {id}.csv --to all/ {flags}")).ok();
    }
    assert!(lab.line("prune all/").ok().contains("Nothing was deleted"));
    assert_eq!(ids_in(&lab, "@/all/").await, [1, 2, 3]);
    assert_eq!(lab.line("prune all/ --yes --json").json()["expired"][0]["rows"], 1);
    assert_eq!(ids_in(&lab, "@/all/").await, [2, 3]);
    assert_eq!(lab.line("add 1.csv --to all/ --json").json()["rows"], 1);
}
