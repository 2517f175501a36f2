//! Java's keystores: JKS and PKCS#12. Neither's password is in any error.

use anyhow::{Context, anyhow, bail, ensure};
use bytes::Buf;
use p12_keystore::{KeyStoreEntry, Pkcs12ImportPolicy};
use sha1::{Digest, Sha1};

const JKS_MAGIC: &[u8] = b"\xFE\xED\xFE\xED";
const JCEKS_MAGIC: &[u8] = b"\xCE\xCE\xCE\xCE";
const DER_SEQUENCE: u8 = 0x30;
const SHA1_BYTES: usize = 20;
const WRONG_PASSWORD: &str = "the password is wrong, or the file is damaged";

/// Everything is in DER.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Keystore {
    /// The first private key, as PKCS#8, and its chain of certificates.
    pub identity: Option<(Vec<u8>, Vec<Vec<u8>>)>,
    pub trusted: Vec<Vec<u8>>,
}

impl Keystore {
    /// Java goes by a file's contents too, whatever type it is told.
    pub fn is_one(file: &[u8]) -> bool {
        [JKS_MAGIC, JCEKS_MAGIC].iter().any(|magic| file.starts_with(magic))
            || matches!(file, [DER_SEQUENCE, 0x80..=0xFF, ..])
    }

    /// As in Java, a JKS file shows its certificates without a password.
    pub fn read(file: &[u8], password: Option<&str>) -> anyhow::Result<Self> {
        if file.starts_with(JCEKS_MAGIC) {
            bail!("it is a JCEKS keystore; convert it with `keytool -importkeystore -deststoretype PKCS12`");
        }
        if file.starts_with(JKS_MAGIC) {
            read_jks(file, password)
        } else {
            read_pkcs12(file, password.unwrap_or_default())
        }
    }
}

fn read_pkcs12(file: &[u8], password: &str) -> anyhow::Result<Keystore> {
    let store = p12_keystore::KeyStore::from_pkcs12(file, password, Pkcs12ImportPolicy::Relaxed);
    let store = store.map_err(|error| anyhow!("{WRONG_PASSWORD} ({error})"))?;
    let identity = store.private_key_chain().map(|(_, chain)| {
        (chain.key().as_der().to_vec(), chain.certs().iter().map(|certificate| certificate.as_der().to_vec()).collect())
    });
    let trusted = store.entries().filter_map(|(_, entry)| match entry {
        KeyStoreEntry::Certificate(certificate) => Some(certificate.as_der().to_vec()),
        _ => None,
    });
    Ok(Keystore { identity, trusted: trusted.collect() })
}

fn read_jks(file: &[u8], password: Option<&str>) -> anyhow::Result<Keystore> {
    let password: Option<Vec<u8>> = password.map(|text| text.encode_utf16().flat_map(u16::to_be_bytes).collect());
    let (contents, digest) = file.split_last_chunk::<SHA1_BYTES>().context("the file is cut short")?;
    if let Some(password) = &password {
        ensure!(sha1(&[password, b"Mighty Aphrodite", contents]) == *digest, WRONG_PASSWORD);
    }
    let mut store = read_jks_entries(contents).context("the file is damaged")?;
    store.identity = store
        .identity
        .zip(password)
        .map(|((key, chain), password)| {
            let key = decrypt(&key, &password).context("its key has another password than the file")?;
            anyhow::Ok((key, chain))
        })
        .transpose()?;
    Ok(store)
}

/// The key is still encrypted.
fn read_jks_entries(mut rest: &[u8]) -> Option<Keystore> {
    fn block<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
        let length = rest.try_get_u32().ok()?;
        rest.split_off(..length as usize)
    }
    fn skip_name(rest: &mut &[u8]) -> Option<()> {
        let length = rest.try_get_u16().ok()?;
        rest.split_off(..length as usize).map(drop)
    }
    fn certificate(rest: &mut &[u8]) -> Option<Vec<u8>> {
        skip_name(rest)?;
        block(rest).map(Vec::from)
    }
    let (rest, mut store) = (&mut rest, Keystore::default());
    rest.split_off(..8)?;
    for _ in 0..rest.try_get_u32().ok()? {
        let is_key = rest.try_get_u32().ok()? == 1;
        skip_name(rest)?;
        let _created_at = rest.try_get_u64().ok()?;
        if is_key {
            let (key, length) = (block(rest)?.to_vec(), rest.try_get_u32().ok()?);
            let chain = (0..length).map(|_| certificate(rest)).collect::<Option<_>>()?;
            store.identity.get_or_insert((key, chain));
        } else {
            store.trusted.push(certificate(rest)?);
        }
    }
    Some(store)
}

/// Sun's own scheme: a salt, the key under a stream of SHA-1 digests, and a digest of the key.
fn decrypt(key_info: &[u8], password: &[u8]) -> Option<Vec<u8>> {
    let (fields, _) = der_value(key_info)?;
    let (_algorithm, rest) = der_value(fields)?;
    let (salt, rest) = der_value(rest)?.0.split_first_chunk::<SHA1_BYTES>()?;
    let (encrypted, digest) = rest.split_last_chunk::<SHA1_BYTES>()?;
    let stream = std::iter::successors(Some(*salt), |last| Some(sha1(&[password, last]))).skip(1).flatten();
    let key: Vec<u8> = encrypted.iter().zip(stream).map(|(byte, mask)| byte ^ mask).collect();
    (sha1(&[password, &key]) == *digest).then_some(key)
}

/// The contents of the first value, and what follows it.
fn der_value(der: &[u8]) -> Option<(&[u8], &[u8])> {
    match der {
        [_, length @ ..=0x7F, rest @ ..] => rest.split_at_checked(usize::from(*length)),
        [_, digits @ 0x81..=0x83, rest @ ..] => {
            let mut rest = rest;
            let length = rest.try_get_uint(usize::from(digits & 3)).ok()?;
            rest.split_at_checked(length as usize)
        }
        _ => None,
    }
}

fn sha1(parts: &[&[u8]]) -> [u8; SHA1_BYTES] {
    parts.iter().fold(Sha1::new(), Digest::chain_update).finalize().into()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_jks_file_is_read_whole_or_not_at_all(trusted: Vec<Vec<u8>>, cut: prop::sample::Index) {
            let mut file = [JKS_MAGIC, &[0, 0, 0, 2], &(trusted.len() as u32).to_be_bytes()].concat();
            for certificate in &trusted {
                file.extend([&b"\0\0\0\x02\0\x01a12345678\0\x05X.509"[..], &(certificate.len() as u32).to_be_bytes(), certificate].concat());
            }
            file.extend(sha1(&[b"\0p", b"Mighty Aphrodite", &file]));
            prop_assert_eq!(Keystore::read(&file, Some("p")).unwrap(), Keystore { identity: None, trusted });
            prop_assert!(Keystore::read(&file, Some("q")).is_err());
            prop_assert!(Keystore::read(&file[..cut.index(file.len())], None).is_err());
        }
    }
}
