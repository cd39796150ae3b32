//! Which chunks get a new plan.

/// Data drifts, so a plan serves this many chunks. Fewer would follow it better, but plan more.
const CHUNKS_PER_PLAN: usize = 24;
/// A plan is only as good as the rows that it saw. So a chunk this many times larger than the
/// planned one replaces the plan at once, and a chunk this many times smaller never does.
const SIZE_RATIO: usize = 2;

/// Follows the chunks of one file.
#[derive(Debug, Default)]
pub struct PlanSchedule {
    planned_rows: usize,
    chunks_since: usize,
}

impl PlanSchedule {
    /// Counts the next chunk, and says whether a new plan is to be made from it.
    pub fn next_is_planned(&mut self, rows: usize) -> bool {
        self.chunks_since += 1;
        let is_much_larger = rows >= SIZE_RATIO * self.planned_rows;
        let is_much_smaller = SIZE_RATIO * rows <= self.planned_rows;
        let is_old = self.chunks_since >= CHUNKS_PER_PLAN;
        let is_planned = is_much_larger || is_old && !is_much_smaller;
        if is_planned {
            *self = Self { planned_rows: rows, chunks_since: 0 };
        }
        is_planned
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn planned_chunks(rows: &[usize]) -> Vec<usize> {
        let mut schedule = PlanSchedule::default();
        (0..rows.len()).filter(|&chunk| schedule.next_is_planned(rows[chunk])).collect()
    }

    #[test]
    fn a_plan_is_renewed_when_it_is_old_or_saw_few_rows() {
        assert_eq!(planned_chunks(&[1000; 50]), [0, 24, 48]);
        assert_eq!(planned_chunks(&[100, 199, 200, 200]), [0, 2]);
        assert_eq!(planned_chunks(&[&[1000][..], &[500; 30], &[501]].concat()), [0, 31]);
    }
}
