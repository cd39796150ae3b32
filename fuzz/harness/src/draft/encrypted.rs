//! An encrypted file taken apart, as someone without its key can, and put together again with every
//! plain digest right.

use super::format2::seal;
use super::{TRAILER_BYTES, compress, sha256, take_varint, trailer, varint};

const CHUNK: u8 = 1;
const INDEX: u8 = 3;
const FRAME_HEAD_BYTES: usize = 69;
/// A directory's ordinal, first row and rows.
const PLACE_BYTES: usize = 16;

#[derive(Clone)]
pub struct Forgery {
    /// The version and the file id.
    start: Vec<u8>,
    pub visible_settings: Vec<u8>,
    /// The ciphertext and the HMAC.
    pub header_rest: Vec<u8>,
    pub chunks: Vec<Chunk>,
    /// The sealed part of the last spare header.
    pub spare: Vec<u8>,
    /// As it is stored, so compressed.
    visible_index: Vec<u8>,
    pub index_ciphertext: Vec<u8>,
}

#[derive(Clone)]
pub struct Chunk {
    pub place: Vec<u8>,
    pub blocks: Vec<Vec<u8>>,
}

fn take(bytes: &mut &[u8], length: usize) -> Vec<u8> {
    bytes.split_off(..length).unwrap().to_vec()
}

fn take_sized(bytes: &mut &[u8]) -> Vec<u8> {
    let length = take_varint(bytes);
    take(bytes, length)
}

fn sized(bytes: &[u8]) -> Vec<u8> {
    [&varint(bytes.len()), bytes].concat()
}

fn length_at(bytes: &[u8], offset: usize) -> usize {
    u32::from_le_bytes(*bytes[offset..].first_chunk().unwrap()) as usize
}

impl Forgery {
    /// `file` must be small, and have no parity.
    pub fn of(file: &[u8]) -> Self {
        let header_end = 8 + length_at(file, 4);
        let mut body = &file[8..header_end];
        let (start, visible_settings) = (take(&mut body, 18), take_sized(&mut body));
        let (mut frames, mut chunks, mut others) =
            (&file[header_end + 32..], Vec::new(), Vec::new());
        while frames.len() > TRAILER_BYTES {
            let length = length_at(frames, 29);
            let frame = take(&mut frames, length);
            let (sealed, mut blocks) = frame[FRAME_HEAD_BYTES..].split_at(length_at(&frame, 33));
            if frame[4] == CHUNK {
                let (place, entries) = sealed.split_at(PLACE_BYTES);
                let blocks = entries.chunks(36).map(|entry| take(&mut blocks, length_at(entry, 0)));
                chunks.push(Chunk { place: place.to_vec(), blocks: blocks.collect() });
            } else {
                others.push(sealed.to_vec());
            }
        }
        let [spare, index] = others.try_into().unwrap();
        let index = &mut index.as_slice();
        let (visible_index, index_ciphertext) = (take_sized(index), take_sized(index));
        let header_rest = body.to_vec();
        Self {
            start,
            visible_settings,
            header_rest,
            chunks,
            spare,
            visible_index,
            index_ciphertext,
        }
    }

    pub fn visible_index(&self) -> Vec<u8> {
        zstd::decode_all(self.visible_index.as_slice()).unwrap()
    }

    pub fn set_visible_index(&mut self, json: &[u8]) {
        if json != self.visible_index() {
            self.visible_index = compress(json);
        }
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let body = [&self.start[..], &sized(&self.visible_settings), &self.header_rest].concat();
        let mut file = [&b"PRM2"[..], &(body.len() as u32).to_le_bytes(), &body].concat();
        let mut digests = vec![sha256(&file)];
        file.extend(digests[0]);
        let file_id = self.start.last_chunk().unwrap();
        let mut put = |kind: u8, sealed: &[u8], blocks: &[u8]| {
            let (head, digest) = seal(kind, file_id, file.len() as u64, sealed, blocks.len());
            file.extend([&head, blocks].concat());
            (head.len() as u32, digest)
        };
        for Chunk { place, blocks } in &self.chunks {
            let entry = |block: &Vec<u8>| {
                [&(block.len() as u32).to_le_bytes()[..], &sha256(block)].concat()
            };
            let directory =
                Vec::from_iter(place.iter().copied().chain(blocks.iter().flat_map(entry)));
            digests.push(put(CHUNK, &directory, &blocks.concat()).1);
        }
        digests.push(put(2, &self.spare, &[]).1);
        let index = [sized(&self.visible_index), sized(&self.index_ciphertext), digests.concat()];
        let (length, digest) = put(INDEX, &index.concat(), &[]);
        [file, trailer(length.to_le_bytes(), &digest)].concat()
    }
}
