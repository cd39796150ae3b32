//! Sorting fields into lanes, and giving each lane one format as far as its fields allow.

use ahash::HashMap;

use super::fields::Field;
use super::print::POWERS_OF_TEN;
use super::tokens::{Context, Shapes, mix};
use super::{Format, Kind, MAX_DIGITS, MAX_LANES, Reach};

/// A field shares the lane of its exact context if there are this many like it. Otherwise it falls
/// back on its label, and then on its kind alone. Shorter lanes cost more to list than they save.
const MIN_EXACT_FIELDS: usize = 48;
const MIN_LABELLED_FIELDS: usize = 24;
/// Beyond this place, the fields after a label are taken for a list.
const LABELLED_PLACES: u32 = 8;
/// Each context may need a lane for more scales than its own.
const MAX_CONTEXTS: usize = MAX_LANES / 4;

/// A field, and where it stands.
pub(super) struct Use {
    pub row: u32,
    /// `None` for a field that is the same throughout its lane, and so stays in a literal.
    pub lane: Option<u16>,
    /// In the format that it is printed with.
    pub field: Field,
}

/// The fields of `values` in order, and the number of lanes. `None` if there would be too many.
pub(super) fn assign(values: &[&[u8]], reach: Reach) -> Option<(Vec<Use>, usize)> {
    let shapes = Shapes::of(values);
    let (mut uses, mut keys, mut found) = (Vec::new(), Vec::new(), Vec::new());
    let mut repeats: HashMap<u64, (usize, u64)> = HashMap::default();
    for (row, value) in values.iter().enumerate() {
        shapes.cut(value, &mut found);
        if reach == Reach::FirstClock {
            let clock = found.iter().position(|(field, _)| field.format.kind == Kind::Clock);
            // The first row tells whether this reach is of any use.
            if row == 0 && clock.is_none() {
                return None;
            }
            found.truncate(clock.map_or(0, |clock| clock + 1));
            let start = found.last().map_or(0, |(field, _)| field.span.end);
            found.extend(
                (start < value.len())
                    .then(|| (Field::text(start..value.len()), Context::default())),
            );
        }
        for (field, Context { path, label, place }) in found.drain(..) {
            let kind = field.format.kind as u64;
            let exact = mix(mix(path, place.into()), kind);
            // A key that recurs in a row, as in a list of objects, has a lane for each time.
            let repeat = repeats.entry(exact).or_default();
            *repeat = (row, if repeat.0 == row { repeat.1 + 1 } else { 1 });
            keys.push([
                mix(exact, repeat.1),
                mix(mix(!label, place.min(LABELLED_PLACES).into()), kind),
            ]);
            uses.push(Use { row: row as u32, lane: None, field });
        }
    }
    let mut lanes = 0;
    for members in group(&uses, &keys) {
        let text =
            |&member: &usize| &values[uses[member].row as usize][uses[member].field.span.clone()];
        if members.iter().all(|member| text(member) == text(&members[0])) {
            continue;
        }
        for (members, scale) in by_scale(&uses, members) {
            share_format(&mut uses, &members, scale);
            members.iter().for_each(|&member| uses[member].lane = Some(lanes as u16));
            lanes += 1;
        }
    }
    (lanes <= MAX_LANES).then_some((uses, lanes))
}

/// The fields of each context, in the order in which the contexts first appear.
fn group(uses: &[Use], keys: &[[u64; 2]]) -> Vec<Vec<usize>> {
    let mut chosen: Vec<Option<u64>> = vec![None; uses.len()];
    for (level, least) in [MIN_EXACT_FIELDS, MIN_LABELLED_FIELDS].into_iter().enumerate() {
        let mut counts: HashMap<u64, usize> = HashMap::default();
        for (keys, _) in keys.iter().zip(&chosen).filter(|(_, chosen)| chosen.is_none()) {
            *counts.entry(keys[level]).or_default() += 1;
        }
        let mut sizes: Vec<usize> = counts.values().copied().collect();
        sizes.sort_unstable();
        let least = sizes.iter().rev().nth(MAX_CONTEXTS).map_or(least, |size| least.max(size + 1));
        for (keys, chosen) in keys.iter().zip(&mut chosen).filter(|(_, chosen)| chosen.is_none()) {
            *chosen = Some(keys[level]).filter(|key| counts[key] >= least);
        }
    }
    let (mut places, mut groups) = (HashMap::default(), Vec::<Vec<usize>>::new());
    for (member, key) in chosen.into_iter().enumerate() {
        // With the kind beside it, no collision of hashes can mix text and numbers.
        let place = *places.entry((key, uses[member].field.format.kind)).or_insert(groups.len());
        groups.resize_with(groups.len().max(place + 1), Vec::new);
        groups[place].push(member);
    }
    groups
}

/// The commonest scale takes every field that it can hold. The others keep their own.
fn by_scale(uses: &[Use], members: Vec<usize>) -> impl Iterator<Item = (Vec<usize>, u8)> + use<> {
    let mut counts = [0; MAX_DIGITS + 1];
    members.iter().for_each(|&member| counts[usize::from(uses[member].field.format.scale)] += 1);
    let common =
        (0..=MAX_DIGITS as u8).max_by_key(|&scale| counts[usize::from(scale)]).unwrap_or(0);
    let mut lanes = vec![Vec::new(); MAX_DIGITS + 1];
    for member in members {
        let Format { width, scale, .. } = uses[member].field.format;
        let fits = scale <= common && usize::from(width + common) <= MAX_DIGITS;
        lanes[usize::from(if fits { common } else { scale })].push(member);
    }
    lanes.into_iter().zip(0..).filter(|(members, _)| !members.is_empty())
}

/// Brings the fields to `scale`, and to one width and number of decimals where they print the same.
fn share_format(uses: &mut [Use], members: &[usize], scale: u8) {
    let fields = members.iter().map(|&member| &uses[member].field);
    let padded = fields.clone().filter(|field| field.is_padded);
    let width = padded.map(|field| field.format.width).max().unwrap_or(1);
    let decimals = fields.map(|field| field.format.decimals).min().unwrap_or(0);
    for &member in members {
        let Field { format, is_padded, value, .. } = &mut uses[member].field;
        if format.kind == Kind::Text {
            return;
        }
        if !*is_padded {
            format.width = if format.width >= width { width } else { 1 };
        }
        if *value % 10 != 0 {
            format.decimals = decimals;
        }
        *value *= POWERS_OF_TEN[usize::from(scale - format.scale)] as i64;
        format.scale = scale;
    }
}
