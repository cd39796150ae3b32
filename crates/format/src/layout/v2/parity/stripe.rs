//! Solving for the lost shards of one stripe.

use super::field::{add_multiple, inverse, weight};

/// Takes a stripe's shards one at a time, so that only its parity is in memory.
///
/// Each intact data shard is taken out of the parity. What remains are weighted sums of the lost
/// ones: a system of linear equations.
#[derive(Default)]
pub struct Stripe {
    /// The intact parity shards, each with its row.
    sums: Vec<(usize, Vec<u8>)>,
    lost_columns: Vec<usize>,
}

impl Stripe {
    /// All parity comes before any data.
    pub fn add_parity(&mut self, row: usize, shard: &[u8]) {
        self.sums.push((row, shard.to_vec()));
    }

    pub fn add_data(&mut self, column: usize, shard: &[u8]) {
        for (row, sum) in &mut self.sums {
            add_multiple(sum, weight(*row, column), shard);
        }
    }

    pub fn add_lost(&mut self, column: usize) {
        self.lost_columns.push(column);
    }

    pub fn is_beyond_repair(&self) -> bool {
        self.lost_columns.len() > self.sums.len()
    }

    /// Each lost column with its shard, by Gauss-Jordan elimination. None if too many are lost.
    pub fn solve(self) -> Vec<(usize, Vec<u8>)> {
        if self.is_beyond_repair() {
            return Vec::new();
        }
        let unknowns = self.lost_columns.len();
        // An equation is the weights of the unknowns, followed by their sum.
        let equation = |(row, sum): (usize, Vec<u8>)| -> Vec<u8> {
            self.lost_columns.iter().map(|&column| weight(row, column)).chain(sum).collect()
        };
        let mut equations: Vec<_> = self.sums.into_iter().take(unknowns).map(equation).collect();
        for pivot in 0..unknowns {
            // In a Cauchy matrix no pivot is zero, so no rows need to be swapped.
            let mut unit = vec![0; equations[pivot].len()];
            add_multiple(&mut unit, inverse(equations[pivot][pivot]), &equations[pivot]);
            for equation in &mut equations {
                let factor = equation[pivot];
                add_multiple(equation, factor, &unit);
            }
            equations[pivot] = unit;
        }
        let shards = equations.into_iter().map(|mut equation| equation.split_off(unknowns));
        self.lost_columns.into_iter().zip(shards).collect()
    }
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    #[test]
    fn any_rows_stand_in_for_as_many_columns_and_no_more() {
        let rng = &mut StdRng::seed_from_u64(1);
        for (columns, rows) in [(1, 2), (5, 3), (200, 4), (200, 56), (170, 85)] {
            let data: Vec<[u8; 8]> = (0..columns).map(|_| rng.random()).collect();
            let kept_rows = (0..rows).choose_multiple(rng, rows.min(columns) / 2 + 1);
            for excess in [0, 1] {
                let lost = (0..columns).choose_multiple(rng, kept_rows.len() + excess);
                let mut stripe = Stripe::default();
                for &row in &kept_rows {
                    let mut parity = [0; 8];
                    for (column, shard) in data.iter().enumerate() {
                        add_multiple(&mut parity, weight(row, column), shard);
                    }
                    stripe.add_parity(row, &parity);
                }
                for (column, shard) in data.iter().enumerate() {
                    match lost.contains(&column) {
                        true => stripe.add_lost(column),
                        false => stripe.add_data(column, shard),
                    }
                }
                let solved = stripe.solve();
                assert_eq!(solved.len(), if lost.len() > kept_rows.len() { 0 } else { lost.len() });
                assert!(solved.iter().all(|(column, shard)| *shard == data[*column]));
            }
        }
    }
}
