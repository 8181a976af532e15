//! The hashes that sign a request, from OpenSSL.

use object_store::client::{
    CryptoProvider, DigestAlgorithm, DigestContext, HmacContext, Signer, SigningAlgorithm,
};
use object_store::{Error, Result};
use openssl::error::ErrorStack;
use openssl::hash::MessageDigest;
use openssl::pkey::PKey;

#[derive(Debug)]
pub struct OpenSsl;

impl CryptoProvider for OpenSsl {
    fn digest(&self, algorithm: DigestAlgorithm) -> Result<Box<dyn DigestContext>> {
        only_sha256(algorithm)?;
        Ok(Box::<Sha256>::default())
    }

    fn hmac(&self, algorithm: DigestAlgorithm, secret: &[u8]) -> Result<Box<dyn HmacContext>> {
        only_sha256(algorithm)?;
        Ok(Box::new(Hmac { secret: secret.into(), message: Vec::new(), tag: Vec::new() }))
    }

    fn sign(&self, algorithm: SigningAlgorithm, _: &[u8]) -> Result<Box<dyn Signer>> {
        Err(unused(algorithm))
    }
}

fn only_sha256(algorithm: DigestAlgorithm) -> Result<()> {
    if algorithm == DigestAlgorithm::Sha256 { Ok(()) } else { Err(unused(algorithm)) }
}

fn unused(algorithm: impl std::fmt::Debug) -> Error {
    Error::NotSupported { source: format!("S3 does not use {algorithm:?}").into() }
}

#[derive(Default)]
struct Sha256 {
    hasher: openssl::sha::Sha256,
    digest: [u8; 32],
}

impl DigestContext for Sha256 {
    fn update(&mut self, data: &[u8]) {
        self.hasher.update(data);
    }

    fn finish(&mut self) -> Result<&[u8]> {
        self.digest = std::mem::take(&mut self.hasher).finish();
        Ok(&self.digest)
    }
}

/// It gathers its message, which is a few lines at most.
struct Hmac {
    secret: Vec<u8>,
    message: Vec<u8>,
    tag: Vec<u8>,
}

impl HmacContext for Hmac {
    fn update(&mut self, data: &[u8]) {
        self.message.extend_from_slice(data);
    }

    fn finish(&mut self) -> Result<&[u8]> {
        let sign = || -> Result<_, ErrorStack> {
            let key = PKey::hmac(&self.secret)?;
            let mut signer = openssl::sign::Signer::new(MessageDigest::sha256(), &key)?;
            signer.sign_oneshot_to_vec(&self.message)
        };
        self.tag = sign().map_err(|error| Error::Generic { store: "S3", source: error.into() })?;
        Ok(&self.tag)
    }
}
