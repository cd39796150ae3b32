//! Random sequences of changes, against a list of rows in memory.

use std::collections::BTreeMap;

use rand::prelude::*;

use super::*;

struct Row {
    id: i64,
    source: Option<String>,
    has_expired: bool,
}

#[derive(Default)]
struct Model {
    rows: Vec<Row>,
    /// The sources that the folder knows, and whether each has expired.
    sources: BTreeMap<String, bool>,
    next_id: i64,
}

impl Model {
    fn new_rows(&mut self, count: i64, source: Option<&str>, has_expired: bool) -> Vec<i64> {
        let ids = Vec::from_iter(self.next_id..self.next_id + count);
        self.next_id += count;
        let row = |&id: &i64| Row { id, source: source.map(str::to_owned), has_expired };
        self.rows.extend(ids.iter().map(row));
        ids
    }

    async fn add(&mut self, lab: &Lab, rng: &mut StdRng) -> String {
        let name = format!("{}.csv", rng.random_range(1..=6));
        let (is_known, has_expired) = (self.sources.contains_key(&name), rng.random_bool(0.3));
        let options = adding(if has_expired { quick().with_expires(LONG_AGO) } else { quick() });
        let (path, folder) = (lab.path(&name), lab.path("all/"));
        if is_known && rng.random_bool(0.4) {
            let report = add(&lab.ctx, &[&path], &folder, &options).await.unwrap();
            assert_eq!((report.added.len(), report.skipped.len()), (0, 1));
            return format!("add {name} again");
        }
        self.rows.retain(|row| row.source.as_ref() != Some(&name));
        export(lab, &name, self.new_rows(rng.random_range(1..30), Some(&name), has_expired));
        if is_known {
            let refusal = add(&lab.ctx, &[&path], &folder, &options).await.unwrap_err();
            assert_eq!(refusal.kind(), ErrorKind::AlreadyExists);
        }
        add(&lab.ctx, &[&path], &folder, &options.with_replace(is_known)).await.unwrap();
        self.sources.insert(name.clone(), has_expired);
        format!("add {name}, replacing: {is_known}")
    }

    /// Row 0 stays, so that the folder always has a file that never expires.
    async fn step(&mut self, lab: &Lab, rng: &mut StdRng) -> String {
        let (modulus, folder) = (rng.random_range(1..9), lab.path("all/"));
        let goes = |row: &Row| row.id > 0 && row.id % modulus == 0;
        let condition = format!("id > 0 AND id % {modulus} = 0");
        let (sql, count) = match rng.random_range(0..20) {
            0..8 => return self.add(lab, rng).await,
            8..11 => return format!("{:?}", compact(&lab.ctx, &folder).await.unwrap()),
            11..13 => {
                self.rows.retain(|row| !row.has_expired);
                self.sources.retain(|_, has_expired| !*has_expired);
                let options = PruneOptions::new().with_delete(true);
                return format!("{:?}", prune(&lab.ctx, &folder, &options).await.unwrap());
            }
            13..15 => {
                let ids = self.new_rows(rng.random_range(1..20), None, false);
                let range = format!("range({}, {})", ids[0], self.next_id);
                (format!("INSERT INTO t SELECT value, 'name ' || value FROM {range}"), ids.len())
            }
            15..19 => {
                let count = self.rows.extract_if(.., |row| goes(row)).count();
                (format!("DELETE FROM t WHERE {condition}"), count)
            }
            _ => {
                self.rows.retain(|row| !goes(row));
                self.rows.iter_mut().for_each(|row| (row.source, row.has_expired) = (None, false));
                self.sources.clear();
                let sql = format!("INSERT OVERWRITE t SELECT * FROM t WHERE NOT ({condition})");
                (sql, self.rows.len())
            }
        };
        assert_eq!(lab.rows(&sql).await, [count.to_string()], "{sql}");
        sql
    }
}

#[tokio::test]
async fn a_folder_follows_a_list_of_rows() {
    for seed in 0..6 {
        let (lab, mut rng, mut model) = (Lab::new(), StdRng::seed_from_u64(seed), Model::default());
        let first = export(&lab, "first.csv", model.new_rows(1, None, false));
        freeze_file(&lab.ctx, &first, &lab.path("all/first.pf"), &Default::default())
            .await
            .unwrap();
        create_table(&lab, "@/all/").await;
        let mut steps = Vec::new();
        for _ in 0..30 {
            steps.push(model.step(&lab, &mut rng).await);
            let expected = model.rows.iter().map(|row| format!("{0} name {0}", row.id));
            let rows = lab.rows("SELECT id, name FROM t ORDER BY id").await;
            assert_eq!(rows, Vec::from_iter(expected), "seed {seed}: {steps:#?}");
            let sources = "SELECT name FROM permafrost_sources('@/all/') WHERE name <> 'first.csv' ORDER BY name";
            assert!(
                lab.rows(sources).await.iter().eq(model.sources.keys()),
                "seed {seed}: {steps:#?}"
            );
        }
        let deep = VerifyOptions::new().with_deep(true);
        let reports = verify(&lab.ctx, &lab.path("all/"), &deep).await.unwrap();
        assert!(reports.iter().all(|report| report.ok));
        let in_folder = lab.files().into_iter().filter(|path| path.starts_with("all/"));
        assert_eq!(in_folder.count(), reports.len() + 1, "{:?}", lab.files());
    }
}
