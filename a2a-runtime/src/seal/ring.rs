//! A store's own keys, and what they make of each value. All of this is part of the stored format.

use super::cipher::{self, Key};
use super::keys::SealKeys;
use crate::store::{Bytes, Head, Item, ItemKind, Page, Uuid};
use crate::task::format;
use hmac::{Hmac, KeyInit, Mac};
use minicbor::bytes::ByteArray;
use minicbor::{Decode, Encode};
use sha2::Sha256;

/// The place that the ring itself is bound to.
const RING: &[u8] = b"ring";
/// A digest begins with a byte that is in no text, and has a length that no other key of its kinds has.
const DIGEST_MARK: u8 = 0xff;
const DIGEST_BYTES: usize = 21;
/// How much of a UUID of version 7 is its time.
const TIME_BYTES: usize = 6;

#[derive(Clone, Encode, Decode)]
pub struct RingKeys {
    #[n(0)]
    for_names: ByteArray<32>,
    /// A body says by its place in this list which one has sealed it. The last seals new ones.
    #[n(1)]
    for_bodies: Vec<ByteArray<32>>,
    /// Whether all that the store held before has been sealed.
    #[n(2)]
    pub is_complete: bool,
}

impl RingKeys {
    pub fn new() -> Self {
        Self {
            for_names: rand::random::<Key>().into(),
            for_bodies: vec![rand::random::<Key>().into()],
            is_complete: false,
        }
    }

    /// Whoever has an older key of the host's, and an older copy of the store, then cannot read what is written next.
    pub fn add_key_for_bodies(&mut self) {
        self.for_bodies.push(rand::random::<Key>().into());
    }

    /// Also says whether the key that opened them is the current one.
    pub fn open(item: &Item, keys: &SealKeys) -> Result<(Self, bool), &'static str> {
        let sealed =
            format::open(&item.body).map_err(|_| "what is stored of its seal is damaged, so restore a backup")?;
        let opened =
            keys.0.iter().enumerate().find_map(|(place, key)| Some((cipher::open(key, RING, &sealed)?, place)));
        let (bytes, place) =
            opened.ok_or("it is sealed with a key that A2A_SEAL_KEYS lacks, so add that key to the list")?;
        Ok((minicbor::decode(&bytes).map_err(|_| "a newer build has sealed it, so run one")?, place == 0))
    }

    pub fn to_item(&self, keys: &SealKeys) -> Item {
        let mut bytes = Vec::new();
        format::append(&mut bytes, self);
        let body = format::wrap(0, |body| cipher::seal(&keys.0[0], RING, &[&bytes], body));
        Item { kind: ItemKind::SEAL, key: Vec::new(), task: None, revision: 1, due: None, body }
    }
}

/// What a body is bound to.
#[derive(Clone, Copy)]
pub enum Place<'a> {
    /// A task, and its version.
    Row(Uuid, u64),
    Page(Uuid, &'a Page),
    /// An item with the key that it is stored under.
    Item(&'a Item),
}

impl Place<'_> {
    fn to_bytes(self) -> Vec<u8> {
        match self {
            Self::Row(task, version) => [b"r", &task.as_bytes()[..], &version.to_be_bytes()].concat(),
            Self::Page(task, page) => [b"p", &task.as_bytes()[..], &page.end.to_be_bytes(), &[page.lane]].concat(),
            Self::Item(item) => {
                [b"i", &item.task.unwrap_or_default().as_bytes()[..], &[item.kind.0], &item.key].concat()
            }
        }
    }
}

/// What a digest is of. The same text gives another digest in each.
#[derive(Clone, Copy)]
pub enum Name {
    Owner,
    Context,
    WaitsFor,
    Key(ItemKind),
}

pub struct Ring {
    names: Hmac<Sha256>,
    for_bodies: Vec<ByteArray<32>>,
}

impl From<RingKeys> for Ring {
    fn from(keys: RingKeys) -> Self {
        let names = Hmac::new_from_slice(&keys.for_names[..]).expect("HMAC takes a key of any length");
        Self { names, for_bodies: keys.for_bodies }
    }
}

/// The place in the ring of the key that has sealed a body, and the rest of it. `None` if it is not sealed, or is damaged.
fn split(body: &Bytes) -> Option<(usize, &[u8])> {
    let (number, rest) = format::sealed_content(body)?.split_first_chunk()?;
    Some((u32::from_be_bytes(*number) as usize, rest))
}

pub fn is_sealed(body: &Bytes) -> bool {
    split(body).is_some()
}

impl Ring {
    /// An empty name stays empty, since stores know the anonymous caller by that. A digest stays as it is, so that a
    /// damaged task or item can be written back under the names that it has.
    pub fn digest(&self, of: Name, name: &[u8]) -> Vec<u8> {
        if name.is_empty() || (name.len() == DIGEST_BYTES && name[0] == DIGEST_MARK) {
            return name.into();
        }
        let domain = match of {
            Name::Owner => [0, 0],
            Name::Context => [0, 1],
            Name::WaitsFor => [0, 2],
            Name::Key(kind) => [1, kind.0],
        };
        let digest = self.names.clone().chain_update(domain).chain_update(name).finalize().into_bytes();
        // A context that the server has issued begins with the time of its first task, which is no secret. With that in
        // front, new ones stay together in an index, and a commit writes far fewer pages.
        let issued =
            Uuid::try_parse_ascii(name).ok().filter(|id| matches!(of, Name::Context) && id.get_version_num() == 7);
        let time = issued.as_ref().map_or(&[][..], |id| &id.as_bytes()[..TIME_BYTES]);
        [&[DIGEST_MARK], time, &digest[..DIGEST_BYTES - 1 - time.len()]].concat()
    }

    pub fn head(&self, head: &Head) -> Head {
        Head {
            owner: self.digest(Name::Owner, &head.owner),
            context: self.digest(Name::Context, &head.context),
            waits_for: head.waits_for.as_ref().map(|key| self.digest(Name::WaitsFor, key)),
            ..*head
        }
    }

    /// The key under which an item is stored. Those of the other kinds hold only ids, and are searched by range.
    pub fn key(&self, kind: ItemKind, key: &[u8]) -> Vec<u8> {
        match (kind, key.split_at_checked(32)) {
            (ItemKind::RECEIPT | ItemKind::ACCOUNT | ItemKind::CHARGE | ItemKind::SIGNAL, _) => {
                self.digest(Name::Key(kind), key)
            }
            (ItemKind::SHUT_OUT | ItemKind::REPEATS, Some((caller, pause))) => {
                [&self.digest(Name::Key(kind), caller), pause].concat()
            }
            _ => key.into(),
        }
    }

    pub fn seal(&self, place: Place, pieces: &[&[u8]]) -> Bytes {
        let (number, length) = (self.for_bodies.len() - 1, pieces.iter().map(|piece| piece.len()).sum::<usize>());
        format::wrap_sealed(size_of::<u32>() + cipher::OVERHEAD + length, |body| {
            body.extend((number as u32).to_be_bytes());
            cipher::seal(&self.for_bodies[number], &place.to_bytes(), pieces, body);
        })
    }

    pub fn seal_page(&self, task: Uuid, page: &Page) -> Page {
        Page { body: self.seal(Place::Page(task, page), &[&page.body]), ..*page }
    }

    /// Its key goes in its body too, since a digest cannot give that back.
    pub fn seal_item(&self, item: &Item) -> Item {
        let stored = Item { key: self.key(item.kind, &item.key), body: Bytes::new(), ..*item };
        let key_length = (item.key.len() as u16).to_be_bytes();
        Item { body: self.seal(Place::Item(&stored), &[&key_length, &item.key, &item.body]), ..stored }
    }

    /// Whether a body has been sealed with a key that another server has added since.
    pub fn lacks_key_of(&self, body: &Bytes) -> bool {
        split(body).is_some_and(|(number, _)| number >= self.for_bodies.len())
    }

    /// A body that does not open gives no bytes, which count as damaged ones.
    pub fn open(&self, place: Place, body: &Bytes) -> Bytes {
        let open = |(number, sealed): (usize, _)| cipher::open(self.for_bodies.get(number)?, &place.to_bytes(), sealed);
        split(body).and_then(open).unwrap_or_default().into()
    }

    pub fn open_item(&self, stored: Item) -> Item {
        let opened = self.open(Place::Item(&stored), &stored.body);
        let key = opened.split_first_chunk().and_then(|(length, rest)| rest.get(..u16::from_be_bytes(*length).into()));
        match key {
            Some(key) => Item { key: key.into(), body: opened.slice(size_of::<u16>() + key.len()..), ..stored },
            None => Item { body: Bytes::new(), ..stored },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use base64::prelude::*;

    fn ring() -> Ring {
        RingKeys { for_names: [1; 32].into(), for_bodies: vec![[2; 32].into()], is_complete: true }.into()
    }

    fn signal() -> Item {
        Item { kind: ItemKind::SIGNAL, key: b"key".into(), task: None, revision: 1, due: None, body: "body".into() }
    }

    #[test]
    fn what_was_sealed_once_still_opens() {
        let bytes = |text: &str| BASE64_STANDARD.decode(text).unwrap();
        let stored = Item { body: bytes("Aqer634P4FuqS4d6sBX4nqH+ZFXFT2/37FOxWmsg8OokRCdt4hlc1vUUbzYawnvIP6m4rV1nhzGbltKwks8CpixD6ihHNAvezwPF8d4H/ruY7L5dcptb9wlq6itUdFD9Y+339dOOOXQ=").into(), ..signal() };
        let ring = Ring::from(RingKeys::open(&stored, &SealKeys(vec![[3; 32]])).unwrap().0);
        let (key, body) = (
            bytes("/+arja6S+1Z1iAcUfvQZ/09IvwYu"),
            bytes("UwddkagAAAAA7LLRc8g5eOHCDEIqgG2sE7rk0FGEnMJ9EI0rIrexAbcH+hsLMg==").into(),
        );
        assert_eq!(ring.key(ItemKind::SIGNAL, b"key"), key);
        assert_eq!(ring.open_item(Item { key, body, ..signal() }), signal());
        assert_eq!(
            ring.open(
                Place::Row(Uuid::max(), 2),
                &bytes("U9rKLncAAAAA1Z9WelEu+u+GjiCLD/JA8+5+nIWj5AEwVeywx9+MTw==").into()
            ),
            "row"
        );
        let page =
            Page { end: 5, lane: 1, body: bytes("UzP9jgIAAAAAdhrst/kW1SOrpJMB+jBaBJ/yEqV1D55akuXA+VDwdzo=").into() };
        assert_eq!(ring.open(Place::Page(Uuid::max(), &page), &page.body), "page");
        let names =
            [Name::Owner, Name::Context, Name::WaitsFor].map(|of| BASE64_STANDARD.encode(ring.digest(of, b"a")));
        assert_eq!(
            names,
            ["/1JOvVISLomX2rXT8xhw9AyW013J", "/6XtT2ZMGLfRgUGZGYLngNR4JFn2", "/2hKKA9BH6zM//d+Ywe+VvI5LaJG"]
        );
    }

    #[test]
    fn the_digest_of_an_issued_context_keeps_only_its_time() {
        let (ring, id) = (ring(), "01a2cb69-d1e1-7d83-994d-3b736b7415f8");
        let [context, owner] = [Name::Context, Name::Owner].map(|of| ring.digest(of, id.as_bytes()));
        assert_eq!(BASE64_STANDARD.encode(&context), "/wGiy2nR4X4094yqaQG5EgPyPi9M");
        assert_eq!(context[1..=TIME_BYTES], [0x01, 0xa2, 0xcb, 0x69, 0xd1, 0xe1]);
        assert_ne!(owner[1..=TIME_BYTES], context[1..=TIME_BYTES]);
    }

    #[test]
    fn a_body_opens_only_in_its_own_place() {
        let (ring, task) = (ring(), Uuid::max());
        let (row, page) = (ring.seal(Place::Row(task, 2), &[b"row"]), Page { end: 2, lane: 0, body: "page".into() });
        for other in [Place::Row(task, 3), Place::Row(Uuid::nil(), 2), Place::Page(task, &page)] {
            assert_eq!(ring.open(other, &row), "");
        }
        let sealed = ring.seal_page(task, &page);
        for other in [Page { end: 3, ..page.clone() }, Page { lane: 1, ..page.clone() }] {
            assert_eq!(ring.open(Place::Page(task, &other), &sealed.body), "");
        }
        let item = ring.seal_item(&signal());
        let (with_task, of_other_kind) =
            (Item { task: Some(task), ..item.clone() }, Item { kind: ItemKind::ACCOUNT, ..item.clone() });
        for other in [with_task, of_other_kind, Item { key: ring.key(ItemKind::SIGNAL, b"other"), ..item }] {
            assert_eq!(ring.open_item(other).body, "");
        }
    }

    #[test]
    fn a_body_that_is_not_sealed_does_not_open() {
        assert_eq!(ring().open(Place::Row(Uuid::max(), 2), &format::encode(&"forged")), "");
    }
}
