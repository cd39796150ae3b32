//! What an encrypted file shows in clear, and its ciphertexts, changed under right digests.

use std::sync::LazyLock;

use bytes::Bytes;
use permafrost_format::encryption::Key;
use permafrost_format::options::ReadOptions;

use super::Input;
use crate::draft::encrypted::Forgery;
use crate::{archives, reading};

const FILE: &[u8] =
    include_bytes!("../../../../tests/fixtures/format-2/encrypted_twice.permafrost");
const IDENTITY: &str = include_str!("../../../../tests/fixtures/keys/identity.txt");

static ORIGINAL: LazyLock<Forgery> = LazyLock::new(|| Forgery::of(FILE));

pub(crate) fn seed() -> Vec<u8> {
    let Forgery { visible_settings, header_rest, index_ciphertext, .. } = &*ORIGINAL;
    Input::join(0, &[visible_settings, &ORIGINAL.visible_index(), header_rest, index_ciphertext])
}

pub(super) fn run(mut input: Input) -> bool {
    let mut forgery = ORIGINAL.clone();
    forgery.visible_settings = input.section().to_vec();
    forgery.set_visible_index(input.section());
    forgery.header_rest = input.section().to_vec();
    forgery.index_ciphertext = input.section().to_vec();
    let file = Bytes::from(forgery.to_bytes());

    reading::index(file.to_vec());
    archives::verify(&file, false);
    archives::verify(&file, true);
    let by_identity = ReadOptions::new().with_key(Key::new(IDENTITY).unwrap());
    let opens = |options: &ReadOptions| {
        archives::open(&file).and_then(|archive| archives::wait(archive.unlock(options))).is_ok()
    };
    let is_opened = opens(&by_identity) | opens(&archives::read_options(true));
    assert_eq!(is_opened, file == FILE, "only the original may open");
    is_opened
}
