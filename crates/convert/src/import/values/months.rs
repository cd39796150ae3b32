//! The names of months in English, Portuguese, Spanish, French and German. No two languages clash.

const MONTHS: [&str; 12] = [
    "jan january janeiro ene enero janv janvier januar jän jänner",
    "feb february fev fevereiro febrero fév févr fevr février fevrier februar",
    "mar march março marco marzo mars mär mrz märz maerz",
    "apr april abr abril avr avril",
    "may mai maio mayo",
    "jun june junho junio juin juni",
    "jul july julho julio juil juill juillet juli",
    "aug august ago agosto aoû août aout",
    "sep sept september set setembro septiembre setiembre septembre",
    "oct october out outubro octubre octobre okt oktober",
    "nov november novembro noviembre novembre",
    "dec december dez dezembro dic diciembre déc décembre decembre dezember",
];

/// From 1, for a name or its usual abbreviation in any letter case.
pub(super) fn month_named(word: &str) -> Option<u32> {
    static BY_NAME: std::sync::LazyLock<ahash::AHashMap<&str, u32>> =
        std::sync::LazyLock::new(|| {
            let months = MONTHS.iter().zip(1..);
            months
                .flat_map(|(names, month)| names.split(' ').map(move |name| (name, month)))
                .collect()
        });
    BY_NAME.get(word.to_lowercase().as_str()).copied()
}
