//! A certificate authority of the test's own.

use leaseq_client::{Client, ClientBuilder};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};

use super::{Broker, PATIENCE};

pub struct Authority(pub CertifiedIssuer<'static, KeyPair>);

impl Authority {
    pub fn new() -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params
            .distinguished_name
            .push(rcgen::DnType::CommonName, rand::random::<u64>().to_string());
        Self(CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap())
    }

    /// A certificate and its key.
    pub fn certify(&self, name: &str) -> (String, String) {
        let (params, key) = (CertificateParams::new([name.into()]), KeyPair::generate().unwrap());
        (params.unwrap().signed_by(&key, &self.0).unwrap().pem(), key.serialize_pem())
    }

    /// Saves the broker's files as a Windows editor would.
    pub fn equip(&self, broker: &Broker, name: &str) {
        let (cert, key) = self.certify(name);
        for (file, text) in [("cert.pem", cert), ("key.pem", key), ("ca.pem", self.0.pem())] {
            broker.file(file, format!("\u{feff}{}\r\n", text.replace('\n', "\r\n")));
        }
    }

    pub fn trusted(&self) -> ClientBuilder {
        Client::builder().timeout(PATIENCE).ca_certificates(self.0.pem())
    }
}
