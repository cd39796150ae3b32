//! Finding the unit that integers share, and dividing by it quickly.

/// The greatest common divisor by Euclid's algorithm, or 0 if all are 0.
pub(super) fn common_divisor(magnitudes: impl IntoIterator<Item = u64>) -> u64 {
    let mut divisor = 0;
    for mut other in magnitudes {
        while divisor != 0 && other % divisor != 0 {
            (other, divisor) = (divisor, other % divisor);
        }
        if divisor == 0 {
            divisor = other;
        }
        if divisor == 1 {
            break;
        }
    }
    divisor
}

/// Divides multiples of a fixed number without a division: a shift takes out its factors of two,
/// and a multiplication by the inverse modulo 2^64 takes out the odd rest.
#[derive(Clone, Copy, Debug)]
pub(super) struct ExactDivisor {
    shift: u32,
    inverse: u64,
}

impl ExactDivisor {
    pub(super) fn new(divisor: u64) -> Self {
        let shift = divisor.max(1).trailing_zeros();
        let odd = divisor.max(1) >> shift;
        // An odd number is its own inverse in the low 3 bits. Newton's iteration doubles the
        // correct bits each time, so five rounds pass 64.
        let refine =
            |inverse: u64, _| inverse.wrapping_mul(2u64.wrapping_sub(odd.wrapping_mul(inverse)));
        Self { shift, inverse: (0..5).fold(odd, refine) }
    }

    pub(super) fn unsigned(self, multiple: u64) -> u64 {
        (multiple >> self.shift).wrapping_mul(self.inverse)
    }

    pub(super) fn signed(self, multiple: i64) -> i64 {
        (multiple >> self.shift).wrapping_mul(self.inverse as i64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn zeros_do_not_count_towards_a_common_divisor() {
        assert_eq!(common_divisor([0, 180, 0, 120, 600]), 60);
        assert_eq!(common_divisor([0, 0]), 0);
    }

    #[test]
    fn exact_division_matches_division() {
        for divisor in [1, 2, 3, 100, 86_400_000_000_000] {
            for quotient in [-1000, -1, 0, 7, 99_999] {
                assert_eq!(ExactDivisor::new(divisor as u64).signed(quotient * divisor), quotient);
            }
        }
    }
}
