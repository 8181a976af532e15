//! `sslmode`, and certificates on both sides.

use openssl::asn1::Asn1Time;
use openssl::ec::{EcGroup, EcKey};
use openssl::hash::MessageDigest;
use openssl::nid::Nid;
use openssl::pkey::PKey;
use openssl::x509::extension::SubjectAlternativeName;
use openssl::x509::{X509, X509Name};
use wasmill_tests::Scratch;

use super::rig::*;

/// A certificate for 127.0.0.1 that signs itself, and its key.
pub fn certificate(common_name: &str) -> [Vec<u8>; 2] {
    let curve = EcGroup::from_curve_name(Nid::X9_62_PRIME256V1).unwrap();
    let key = PKey::from_ec_key(EcKey::generate(&curve).unwrap()).unwrap();
    let mut name = X509Name::builder().unwrap();
    name.append_entry_by_nid(Nid::COMMONNAME, common_name).unwrap();
    let (name, mut cert) = (name.build(), X509::builder().unwrap());
    cert.set_version(2).unwrap();
    cert.set_subject_name(&name).unwrap();
    cert.set_issuer_name(&name).unwrap();
    cert.set_pubkey(&key).unwrap();
    cert.set_not_before(&Asn1Time::from_unix(0).unwrap()).unwrap();
    cert.set_not_after(&Asn1Time::days_from_now(2).unwrap()).unwrap();
    let address =
        SubjectAlternativeName::new().ip("127.0.0.1").build(&cert.x509v3_context(None, None));
    cert.append_extension(address.unwrap()).unwrap();
    cert.sign(&key, MessageDigest::sha256()).unwrap();
    [cert.build().to_pem().unwrap(), key.private_key_to_pem_pkcs8().unwrap()]
}

#[test]
fn each_mode_checks_what_libpq_checks() {
    let Some(mut server) = server("") else { return };
    let (db, dir) = (server.database(), Scratch::default());
    db.execute(
        "CREATE TABLE t (n int); CREATE ROLE secure LOGIN SUPERUSER PASSWORD 'pw';
         CREATE ROLE plain LOGIN SUPERUSER; CREATE ROLE certified LOGIN SUPERUSER",
    );
    let attempt = |more: &str| {
        let pairs =
            format!("host=127.0.0.1 port={} dbname={} user=secure password=pw", db.port, db.name);
        connect(&dir, &format!("{pairs} {more}"), &[])
    };
    attempt("sslmode=require").fails(1, &["does not support TLS"]);

    let ([cert, key], [client_cert, client_key]) =
        (certificate("server"), certificate("certified"));
    let access = "hostssl all secure 127.0.0.1/32 scram-sha-256\n\
                  hostnossl all plain 127.0.0.1/32 trust\nhostssl all certified 127.0.0.1/32 cert\n";
    server.write("pg_hba.conf", access);
    server.write("server.crt", &cert);
    server.write("server.key", key);
    server.write("clients.crt", &client_cert);
    server.write("postgresql.auto.conf", "ssl = on\nssl_ca_file = 'clients.crt'\n");
    server.stop();
    server.start_again();
    dir.write("root.crt", &cert);
    dir.write("other.crt", &client_cert);

    let elsewhere = "sslrootcert=root.crt host=elsewhere.invalid hostaddr=127.0.0.1";
    for more in [
        "",
        "user=plain",
        "sslmode=allow",
        "sslmode=require channel_binding=require",
        "sslmode=verify-full sslrootcert=root.crt",
        &format!("sslmode=verify-ca {elsewhere}"),
    ] {
        attempt(more).ok();
    }
    for (more, said) in [
        ("sslmode=disable", "no pg_hba.conf entry"),
        ("sslmode=verify-ca", "no root certificate"),
        ("sslmode=require sslrootcert=other.crt", "certificate verify failed"),
        ("sslrootcert=system", "certificate verify failed"),
        ("sslmode=require sslrootcert=none.crt", "cannot use `sslrootcert` none.crt"),
        (&format!("sslmode=verify-full {elsewhere}"), "mismatch"),
        ("sslmode=require user=certified", "client certificate"),
    ] {
        attempt(more).fails(1, &[said]);
    }
    dir.write("shared.key", &client_key);
    attempt("sslmode=require sslcert=other.crt sslkey=shared.key").fails(1, &["chmod 600"]);
    dir.write(".postgresql/root.crt", cert);
    dir.write(".postgresql/postgresql.crt", client_cert);
    write_private(&dir, ".postgresql/postgresql.key", client_key);
    attempt("sslmode=verify-full user=certified").ok();
}
