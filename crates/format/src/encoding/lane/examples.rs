//! A worked example of each prediction. A signed number `n` ≥ 0 is stored as `2 * n`.

use std::borrow::Cow;

use super::*;
use crate::encoding::Compression;
use crate::encoding::stream::{Delta, unpack};
use crate::encoding::wire::Reader;

/// A written lane: its flags and parameters, and then the values of each stream.
struct Stored<'a> {
    head: &'a [u8],
    streams: &'a [&'a [i64]],
}

impl Stored<'_> {
    /// Checks that `bytes` hold this, and that a reader gets `values` from them.
    fn check(&self, bytes: &[u8], references: &[&[i64]], values: &[i64]) {
        let mut reader = Reader::new(bytes);
        assert_eq!(reader.bytes(self.head.len()).unwrap(), self.head);
        for &stream in self.streams {
            assert_eq!(unpack(&mut reader, stream.len()).unwrap(), stream);
        }
        reader.finish().unwrap();

        let references = References {
            columns: &[0, 1, 2][..references.len()],
            lanes: references.iter().copied().map(Cow::Borrowed).collect(),
            slots: &mut SlotCache::default(),
        };
        assert_eq!(read(&mut Reader::new(bytes), values.len(), references).unwrap(), values);
    }
}

fn lane(values: &[i64]) -> Lane {
    Lane::from_valid(values.to_vec(), None, true)
}

fn check_relation(relation: &Relation, references: &[&[i64]], values: &[i64], stored: Stored) {
    let target = lane(values);
    let others: Vec<Lane> = references.iter().map(|values| lane(values)).collect();
    let lanes = |column: usize| others.get(column);
    let mut bytes = Vec::new();
    Fit::new(&target, relation, &lanes).unwrap().write(Compression::QUICKEST, &mut bytes).unwrap();
    stored.check(&bytes, references, values);
}

fn check(prediction: Prediction, operands: &[&[i64]], values: &[i64], stored: Stored) {
    let relation = Relation::new(prediction, (0..operands.len()).collect());
    check_relation(&relation, operands, values, stored);
}

#[test]
fn a_ranked_lane_lists_its_distinct_values() {
    let values = [5000, 3, 70, 3, 5000];
    let options = LaneOptions { delta: Delta::Never, ranked: Some(true) };
    let mut bytes = Vec::new();
    lane(&values).write(options, Compression::QUICKEST, &mut bytes).unwrap();
    let stored =
        Stored { head: &[NO_PREDICTION | RANKED, 3], streams: &[&[3, 70, 5000], &[2, 0, 1, 0, 2]] };
    stored.check(&bytes, &[], &values);
}

#[test]
fn a_linear_prediction_adds_its_operands() {
    let departure = [600, 720, 900];
    let duration = [45, 130, 60];
    let arrival = [650, 855, 967];
    let linear = Linear { weights: vec![1, 1], bias: 5, shift: 0 };
    let stored = Stored { head: &[LINEAR, 0, 2 * 5, 2, 2], streams: &[&[0, 0, 2]] };
    check(Prediction::Linear(linear), &[&departure, &duration], &arrival, stored);
}

#[test]
fn a_shift_makes_a_weight_a_fraction() {
    let miles = [8, 80, 800];
    let kilometres = [13, 129, 1287];
    // 13 / 2^3 is 1.625.
    let linear = Linear { weights: vec![13], bias: 0, shift: 3 };
    let stored = Stored { head: &[LINEAR, 3, 0, 2 * 13], streams: &[&[0, -1, -13]] };
    check(Prediction::Linear(linear), &[&miles], &kilometres, stored);
}

#[test]
fn a_product_rounds_halves_up() {
    let cents = [1000, 250, 999];
    let percent = [19, 7, 19];
    // 190, 17.5 and 189.81, here cut off instead of rounded.
    let tax = [190, 17, 189];
    let product = Product { multiplier: 1, divisor: 100 };
    let stored = Stored { head: &[PRODUCT, 2, 100], streams: &[&[0, -1, -1]] };
    check(Prediction::Product(product), &[&cents, &percent], &tax, stored);
}

#[test]
fn a_fixed_lookup_stores_distances_from_each_keys_mean() {
    let station = [20, 10, 20, 10];
    let pressure = [900, 1010, 904, 1012];
    let stored = Stored { head: &[LOOKUP_FIXED], streams: &[&[1011, 902], &[-2, -1, 2, 1]] };
    check(Prediction::Lookup(Lookup::Fixed), &[&station], &pressure, stored);
}

#[test]
fn a_latest_lookup_stores_distances_from_each_keys_last_value() {
    let meter = [1, 2, 1, 2, 1];
    let reading = [500, 9000, 503, 9001, 507];
    let stored = Stored { head: &[LOOKUP_LATEST], streams: &[&[500, 9000], &[0, 0, 3, 1, 4]] };
    check(Prediction::Lookup(Lookup::Latest), &[&meter], &reading, stored);
}

#[test]
fn a_choice_lookup_stores_places_in_each_keys_list() {
    let airline = [1, 1, 2, 1, 2];
    let airport = [30, 70, 55, 70, 55];
    // The lists are [70, 30], with the commoner first, and [55].
    let stored =
        Stored { head: &[LOOKUP_CHOICE], streams: &[&[2, 1], &[70, 30, 55], &[1, 0, 0, 0, 0]] };
    check(Prediction::Lookup(Lookup::Choice), &[&airline], &airport, stored);
}

#[test]
fn a_factor_leaves_the_quotient() {
    let quantity_in_hundredths = [200, 300, 500];
    let amount = [2 * 199, 3 * 45, 5 * 1250];
    let relation = Relation { factor: Some(0), ..Relation::default() };
    let stored = Stored { head: &[NO_PREDICTION | FACTORED, 100], streams: &[&[199, 45, 1250]] };
    check_relation(&relation, &[&quantity_in_hundredths], &amount, stored);
}
