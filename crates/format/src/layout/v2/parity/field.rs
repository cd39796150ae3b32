//! Arithmetic in GF(2^8). A sum is an exclusive or.

/// x^8 + x^4 + x^3 + x^2 + 1, without its top term.
const POLYNOMIAL: u8 = 0x1d;

/// Every product. Multiplying a shard by one factor touches only one row.
static PRODUCTS: [[u8; 256]; 256] = {
    let mut products = [[0; 256]; 256];
    let mut factor = 0;
    while factor < 256 {
        let mut value = 1;
        while value < 256 {
            // Horner's rule: double the product with all bits but the last, then add for that one.
            let half: u8 = products[factor][value / 2];
            let doubled = (half << 1) ^ ((half >> 7) * POLYNOMIAL);
            products[factor][value] = doubled ^ (factor * (value % 2)) as u8;
            value += 1;
        }
        factor += 1;
    }
    products
};

/// Zero has no inverse, and gives zero.
static INVERSES: [u8; 256] = {
    let mut inverses = [0; 256];
    let mut value = 1;
    while value < 256 {
        while PRODUCTS[value][inverses[value] as usize] != 1 {
            inverses[value] += 1;
        }
        value += 1;
    }
    inverses
};

pub(super) fn inverse(value: u8) -> u8 {
    INVERSES[usize::from(value)]
}

/// The weight of a stripe's data shard `column` in its parity shard `row`. These form a Cauchy
/// matrix, of which every square part can be inverted: so any rows can stand in for any columns.
pub(super) fn weight(row: usize, column: usize) -> u8 {
    INVERSES[(255 - row) ^ column]
}

/// Adds `factor` times each byte of `values` to the byte at the same place in `sums`.
pub(super) fn add_multiple(sums: &mut [u8], factor: u8, values: &[u8]) {
    let products = &PRODUCTS[usize::from(factor)];
    let done = vector::add_multiple(sums, products, values);
    add_multiple_plainly(&mut sums[done..], products, &values[done..]);
}

fn add_multiple_plainly(sums: &mut [u8], products: &[u8; 256], values: &[u8]) {
    for (sum, &value) in sums.iter_mut().zip(values) {
        *sum ^= products[usize::from(value)];
    }
}

/// The products with each low half of a byte, and with each high half. A byte's product is the
/// sum of the two, and one shuffle instruction looks up a whole vector in a table of 16.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
fn nibble_products(products: &[u8; 256]) -> [[u8; 16]; 2] {
    [std::array::from_fn(|low| products[low]), std::array::from_fn(|high| products[high << 4])]
}

// Each `add_multiple` below does the whole vectors, and returns how many bytes that was. They are
// about ten times as fast as the plain loop, and Rust has no safe way to reach a byte shuffle.

#[cfg(target_arch = "x86_64")]
#[allow(unsafe_code)]
mod vector {
    use std::arch::x86_64::*;

    pub(super) fn add_multiple(sums: &mut [u8], products: &[u8; 256], values: &[u8]) -> usize {
        if !is_x86_feature_detected!("avx2") {
            return 0;
        }
        // SAFETY: the processor has AVX2.
        unsafe { with_avx2(sums, super::nibble_products(products), values) }
    }

    #[target_feature(enable = "avx2")]
    fn with_avx2(sums: &mut [u8], tables: [[u8; 16]; 2], values: &[u8]) -> usize {
        // SAFETY: each table has the 16 bytes that are loaded, which need no alignment.
        let tables = tables.map(|table| unsafe { _mm_loadu_si128(table.as_ptr().cast()) });
        let [lows, highs] = tables.map(|table| _mm256_broadcastsi128_si256(table));
        let mask = _mm256_set1_epi8(0x0f);
        let pairs = sums.as_chunks_mut::<32>().0.iter_mut().zip(values.as_chunks::<32>().0);
        let done = 32 * pairs.len();
        for (sum, value) in pairs {
            // SAFETY: both are arrays of the 32 bytes that are loaded and stored, unaligned.
            unsafe {
                let value = _mm256_loadu_si256(value.as_ptr().cast());
                let low = _mm256_and_si256(value, mask);
                let high = _mm256_and_si256(_mm256_srli_epi16::<4>(value), mask);
                let product = _mm256_xor_si256(
                    _mm256_shuffle_epi8(lows, low),
                    _mm256_shuffle_epi8(highs, high),
                );
                let before = _mm256_loadu_si256(sum.as_ptr().cast());
                _mm256_storeu_si256(sum.as_mut_ptr().cast(), _mm256_xor_si256(before, product));
            }
        }
        done
    }
}

#[cfg(target_arch = "aarch64")]
#[allow(unsafe_code)]
mod vector {
    use std::arch::aarch64::*;

    pub(super) fn add_multiple(sums: &mut [u8], products: &[u8; 256], values: &[u8]) -> usize {
        let [lows, highs] = super::nibble_products(products);
        let pairs = sums.as_chunks_mut::<16>().0.iter_mut().zip(values.as_chunks::<16>().0);
        let done = 16 * pairs.len();
        // SAFETY: every target with the standard library has NEON here, and each load and store is
        // of an array of 16 bytes.
        unsafe {
            let (lows, highs) = (vld1q_u8(lows.as_ptr()), vld1q_u8(highs.as_ptr()));
            for (sum, value) in pairs {
                let value = vld1q_u8(value.as_ptr());
                let low = vqtbl1q_u8(lows, vandq_u8(value, vdupq_n_u8(0x0f)));
                let high = vqtbl1q_u8(highs, vshrq_n_u8::<4>(value));
                vst1q_u8(sum.as_mut_ptr(), veorq_u8(vld1q_u8(sum.as_ptr()), veorq_u8(low, high)));
            }
        }
        done
    }
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
mod vector {
    pub(super) fn add_multiple(_: &mut [u8], _: &[u8; 256], _: &[u8]) -> usize {
        0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn products_and_inverses_are_those_of_the_polynomial() {
        assert_eq!((PRODUCTS[2][0x80], PRODUCTS[3][7], PRODUCTS[0][9]), (0x1d, 9, 0));
        assert_eq!((inverse(2), weight(0, 0), weight(1, 0xfc)), (0x8e, 0xfd, 0x8e));
        assert!(
            (1..=255).all(|value| PRODUCTS[usize::from(inverse(value))][usize::from(value)] == 1)
        );
    }

    #[test]
    fn the_vector_code_agrees_with_the_plain_code() {
        let values: Vec<u8> = (0..400).map(|place: usize| (place * 7) as u8).collect();
        for factor in 0..=255 {
            // Every alignment, and lengths on both sides of a whole vector.
            let start = usize::from(factor) % 33;
            for length in [0, 1, 15, 16, 31, 32, 33, 64, 300] {
                let values = &values[start..start + length];
                let before: Vec<u8> = (0..350).map(|place: usize| (place * 13) as u8).collect();
                let (mut quick, mut plain) = (before.clone(), before);
                add_multiple(&mut quick[1..], factor, values);
                add_multiple_plainly(&mut plain[1..], &PRODUCTS[usize::from(factor)], values);
                assert_eq!(quick, plain, "{factor} times {length} bytes");
            }
        }
    }
}
