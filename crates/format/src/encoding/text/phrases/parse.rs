//! Cutting a text into the symbols of a grammar in the cheapest way: a shortest path.

use rayon::prelude::*;

use super::grammar::{Grammar, PHRASE_BITS};
use super::{BYTES, MAX_PHRASE_BYTES};

/// Pieces of this many bytes are cut apart from each other, so that they share the cores.
const PIECE_BYTES: usize = 64 << 10;
/// Costs are whole numbers, in this many parts of a bit.
const PARTS_OF_A_BIT: f32 = 16.0;
/// The cost of a node that only leads to longer symbols.
const NO_SYMBOL: u16 = u16::MAX;

/// The symbols' spellings as a trie. Its edges are a hash table, and a node is its edge's place.
pub(super) struct Parser {
    /// The first 256 are those of single bytes.
    nodes: Vec<Node>,
    shift: u32,
}

#[derive(Clone, Copy)]
struct Node {
    /// The parent and the byte that lead here.
    edge: u32,
    symbol: u16,
    cost: u16,
}

const VACANT: Node = Node { edge: u32::MAX, symbol: 0, cost: NO_SYMBOL };

impl Parser {
    /// A symbol is priced by how often `text` has it, and a phrase pays for its own listing.
    pub(super) fn new(grammar: &Grammar, text: &[u16]) -> Self {
        let counts = grammar.counts(text);
        let right_bytes = |pair: &[u16; 2]| usize::from(grammar.lengths[usize::from(pair[1])]);
        let most_nodes = BYTES + grammar.pairs.iter().map(right_bytes).sum::<usize>();
        let cells = (2 * most_nodes).next_power_of_two();
        let mut parser =
            Self { nodes: vec![VACANT; BYTES + cells], shift: u32::BITS - cells.ilog2() };
        let mut is_part = vec![false; grammar.symbols()];
        grammar.pairs.iter().flatten().for_each(|&part| is_part[usize::from(part)] = true);

        let mut places: Vec<usize> = (0..BYTES).collect();
        let mut spellings: Vec<Vec<u8>> = (0..=u8::MAX).map(|byte| vec![byte]).collect();
        for &[left, right] in &grammar.pairs {
            let (left, right) = (usize::from(left), usize::from(right));
            let descend = |node: usize, &byte: &u8| parser.child_or_new(node, byte);
            places.push(spellings[right].iter().fold(places[left], descend));
            spellings.push([spellings[left].as_slice(), &spellings[right]].concat());
        }
        for (symbol, &place) in places.iter().enumerate() {
            let count = (counts[symbol] as f32).max(0.5);
            let listing = if symbol < BYTES || is_part[symbol] { 0.0 } else { PHRASE_BITS / count };
            let bits = (text.len() as f32 / count).log2() + listing;
            let (node, cost) = (&mut parser.nodes[place], (bits * PARTS_OF_A_BIT) as u16);
            // Two phrases may spell the same.
            if cost < node.cost {
                (node.symbol, node.cost) = (symbol as u16, cost);
            }
        }
        parser
    }

    /// The place of the child, or the vacant one where it would be.
    fn place_of(&self, edge: u32) -> usize {
        let mut cell = (edge.wrapping_mul(0x9e37_79b1) >> self.shift) as usize;
        while ![edge, VACANT.edge].contains(&self.nodes[BYTES + cell].edge) {
            cell = (cell + 1) & (u32::MAX >> self.shift) as usize;
        }
        BYTES + cell
    }

    fn child_or_new(&mut self, node: usize, byte: u8) -> usize {
        let edge = (node as u32) << 8 | u32::from(byte);
        let place = self.place_of(edge);
        self.nodes[place].edge = edge;
        place
    }

    pub(super) fn parse(&self, bytes: &[u8]) -> Vec<u16> {
        let pieces: Vec<_> = bytes.par_chunks(PIECE_BYTES).map(|piece| self.cut(piece)).collect();
        pieces.concat()
    }

    fn cut(&self, bytes: &[u8]) -> Vec<u16> {
        // For each start, the cheapest way to the end: its cost, first symbol and that one's length.
        let mut ways = vec![0u64; bytes.len() + 1];
        for start in (0..bytes.len()).rev() {
            let rest = &bytes[start..bytes.len().min(start + MAX_PHRASE_BYTES)];
            let (mut place, mut length, mut best) = (usize::from(rest[0]), 1, u64::MAX);
            loop {
                let Node { symbol, cost, .. } = self.nodes[place];
                let total = (ways[start + length] >> 32) + u64::from(cost);
                best = best.min(total << 32 | u64::from(symbol) << 8 | length as u64);
                let Some(&byte) = rest.get(length) else { break };
                place = self.place_of((place as u32) << 8 | u32::from(byte));
                if self.nodes[place].edge == VACANT.edge {
                    break;
                }
                length += 1;
            }
            ways[start] = best;
        }
        let (mut symbols, mut start) = (Vec::new(), 0);
        while start < bytes.len() {
            symbols.push((ways[start] >> 8) as u16);
            start += usize::from(ways[start] as u8);
        }
        symbols
    }
}
