//! Which certificates are taken, with psql as the judge of each.

use std::fs;
use std::process::Command;

use pgwright::Writer;
use tempfile::TempDir;

use crate::harness::{PrivateServer, connect, lacks_binaries, temp_dir};

const AUTHORITY: &str = "basicConstraints=critical,CA:TRUE";
const NAMED: &str = "subjectAltName=DNS:db.shop.test";
/// The verdict of a connection that is made. Any other is a part of the error.
const TAKEN: &str = "taken";
const WRONG_NAME: &str = "not valid for name";
const REVOKED: &str = "has been revoked";
const NO_LIST: &str = "no complete revocation list in date";
const UNTRUSTED: &str = "no self-signed authority";

/// A certificate to make. With no extensions it is of version 1.
#[derive(Clone, Copy)]
struct Order {
    name: &'static str,
    /// With none, it signs itself.
    issuer: Option<&'static str>,
    extensions: &'static str,
    key: &'static str,
    options: &'static str,
}

const ROOT: Order = Order {
    name: "root",
    issuer: None,
    extensions: AUTHORITY,
    key: "ec -pkeyopt ec_paramgen_curve:P-256",
    options: "-days 2",
};
const MIDDLE: Order = Order {
    name: "middle",
    issuer: Some("root"),
    ..ROOT
};
const SERVER: Order = Order {
    name: "db.shop.test",
    issuer: Some("root"),
    extensions: NAMED,
    ..ROOT
};
const UNDER_MIDDLE: Order = Order {
    issuer: Some("middle"),
    ..SERVER
};
const ALONE: Order = Order {
    issuer: None,
    ..SERVER
};
const LONG_SERIAL: &str = "-days 2 -set_serial 0x7a7a7a7a7a7a7a7a7a7a7a7a7a7a7a7a7a7a7a7a7a7a7a7a";

impl Order {
    fn with(self, extensions: &'static str) -> Self {
        Self { extensions, ..self }
    }

    fn key(self, key: &'static str) -> Self {
        Self { key, ..self }
    }

    fn options(self, options: &'static str) -> Self {
        Self { options, ..self }
    }
}

struct Bench {
    server: PrivateServer,
    folder: TempDir,
    port: u16,
}

impl Bench {
    fn new() -> Self {
        let server = PrivateServer::start(&[]).unwrap();
        server
            .put("pg_hba.conf", "local all all trust\nhost all all all trust")
            .unwrap();
        let folder = temp_dir();
        Self {
            server,
            folder,
            port: 0,
        }
    }

    fn openssl(&self, words: &str) {
        let mut command = Command::new("openssl");
        command
            .args(words.split_whitespace())
            .current_dir(&self.folder);
        let output = command.output().expect("the openssl program");
        assert!(output.status.success(), "{words}: {output:?}");
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.folder.path().join(name)).unwrap()
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.folder.path().join(name), text).unwrap();
    }

    fn make(&self, order: &Order) {
        let Order {
            name, key, options, ..
        } = order;
        self.openssl(&format!(
            "req -new -nodes -newkey {key} -subj /CN={name} -keyout {name}.key -out request"
        ));
        let signer = match order.issuer {
            Some(issuer) => format!("-CA {issuer}.crt -CAkey {issuer}.key -CAcreateserial"),
            None => format!("-signkey {name}.key"),
        };
        self.write("extensions", order.extensions);
        let extensions = if order.extensions.is_empty() {
            ""
        } else {
            "-extfile extensions"
        };
        self.openssl(&format!(
            "x509 -req -in request {signer} {options} {extensions} -out {name}.crt"
        ));
    }

    /// Makes a chain from its root down, and has the server present all but that root.
    fn present(&mut self, orders: &[Order]) {
        orders.iter().for_each(|order| self.make(order));
        let file = |order: &Order| self.read(&format!("{}.crt", order.name));
        self.write("trusted", &file(&orders[0]));
        let sent = orders.iter().rev().take((orders.len() - 1).max(1));
        self.server
            .put("server.crt", sent.map(file).collect::<String>())
            .unwrap();
        let key = self.read(&format!("{}.key", orders[orders.len() - 1].name));
        self.server.put("server.key", key).unwrap();
        self.port = self.server.restart_on_tcp(&["ssl=on"]).unwrap();
    }

    /// Starts an empty record of what `issuer` has revoked.
    fn open_register(&self, issuer: &str) {
        self.write("issued", "");
        self.write("number", "01");
        let settings = format!(
            "[ca]\ndefault_ca=ours\n[ours]\ndatabase=issued\ncrlnumber=number\n\
             certificate={issuer}.crt\nprivate_key={issuer}.key\ndefault_md=sha256"
        );
        self.write("settings", &settings);
    }

    fn revoke(&self, name: &str) {
        self.openssl(&format!("ca -config settings -revoke {name}.crt"));
    }

    /// Writes the record as a list that holds from the start of one year to that of another.
    fn list(&self, name: &str, from: u32, until: u32) {
        self.openssl(&format!(
            "ca -config settings -gencrl -out {name} \
             -crl_lastupdate {from}0101000000Z -crl_nextupdate {until}0101000000Z"
        ));
    }

    fn join(&self, name: &str, parts: &[&str]) {
        let text: String = parts.iter().map(|part| self.read(part)).collect();
        self.write(name, &text);
    }

    fn text(&self, keys: &str) -> String {
        let text = format!(
            "host=db.shop.test hostaddr=127.0.0.1 port={} user=postgres gssencmode=disable \
             sslmode=verify-full sslrootcert=~/trusted {keys}",
            self.port
        );
        text.replace('~', &self.folder.path().to_string_lossy())
    }

    fn psql_connects(&self, keys: &str) -> bool {
        let mut psql = Command::new(self.server.binaries.dir.join("psql"));
        psql.args(["-X", "-c", "SELECT", &self.text(keys)]);
        psql.output().expect("psql").status.success()
    }

    async fn verdict(&self, keys: &str) -> String {
        let connected = Writer::connect(&self.text(keys)).await;
        connected.map_or_else(|error| error.to_string(), |_| TAKEN.to_owned())
    }

    /// Asserts that psql connects, and that pgwright names the `cause` for which it does not.
    async fn check_limit(&self, keys: &str, cause: &str) {
        assert!(self.psql_connects(keys), "psql: {cause} {keys}");
        let verdict = self.verdict(keys).await;
        assert!(verdict.contains(cause), "{cause} {keys}: {verdict}");
    }

    async fn check(&self, case: &str, keys: &str, expected: &str) {
        let verdict = self.verdict(keys).await;
        assert!(verdict.contains(expected), "{case} {keys}: {verdict}");
        assert_eq!(
            self.psql_connects(keys),
            verdict == TAKEN,
            "psql: {case} {keys}"
        );
    }
}

#[tokio::test]
async fn a_chain_is_taken_where_psql_takes_it() {
    if lacks_binaries() {
        return;
    }
    let p_384 = "ec -pkeyopt ec_paramgen_curve:P-384";
    let p_521 = "ec -pkeyopt ec_paramgen_curve:P-521";
    let sha_512 = "-days 2 -sha512";
    let expired = "-days -1";
    let last_authority = "basicConstraints=critical,CA:TRUE,pathlen:0";
    let for_shop = "basicConstraints=critical,CA:TRUE\nnameConstraints=permitted;DNS:shop.test";
    let for_bank = "basicConstraints=critical,CA:TRUE\nnameConstraints=permitted;DNS:bank.test";
    let no_authority = "basicConstraints=CA:FALSE";
    let cases: &[(&str, &[Order], &str)] = &[
        ("version 1", &[ROOT.with(""), SERVER.with("")], TAKEN),
        (
            "version 1, deeper",
            &[ROOT, MIDDLE, UNDER_MIDDLE.with("")],
            TAKEN,
        ),
        (
            "a server that is an authority",
            &[ROOT, SERVER.with(AUTHORITY)],
            TAKEN,
        ),
        ("self-signed", &[ALONE.with(no_authority)], TAKEN),
        (
            "RSA",
            &[ROOT.key("rsa:2048"), SERVER.key("rsa:2048").with("")],
            TAKEN,
        ),
        (
            "Ed25519",
            &[ROOT.key("ed25519"), SERVER.key("ed25519")],
            TAKEN,
        ),
        ("P-521", &[ROOT.key(p_521), SERVER.key(p_521)], TAKEN),
        (
            "SHA-512",
            &[
                ROOT.key(p_384),
                MIDDLE.options(sha_512),
                UNDER_MIDDLE.options(sha_512),
            ],
            TAKEN,
        ),
        (
            "a name within limits",
            &[ROOT.with(for_shop), SERVER.with("")],
            TAKEN,
        ),
        (
            "a name beyond limits",
            &[ROOT.with(for_bank), SERVER.with("")],
            "may not vouch",
        ),
        (
            "an expired root",
            &[ROOT.options(expired), SERVER],
            "CN=root, expired",
        ),
        (
            "an expired server",
            &[ROOT, SERVER.with("").options(expired)],
            "expired",
        ),
        (
            "expired and self-signed",
            &[ALONE.options(expired)],
            "expired",
        ),
        (
            "an expired issuer",
            &[ROOT, MIDDLE.options(expired), UNDER_MIDDLE],
            "expired",
        ),
        (
            "a root that is no authority",
            &[ROOT.with(no_authority), SERVER],
            "no authority",
        ),
        (
            "an issuer that is no authority",
            &[ROOT, MIDDLE.with(no_authority), UNDER_MIDDLE.with("")],
            "no authority",
        ),
        (
            "too deep",
            &[ROOT.with(last_authority), MIDDLE, UNDER_MIDDLE],
            "longer than",
        ),
        (
            "a client's",
            &[ROOT, SERVER.with("extendedKeyUsage=clientAuth")],
            "not meant for",
        ),
    ];
    let mut bench = Bench::new();
    for (case, orders, expected) in cases {
        bench.present(orders);
        bench.check(case, "", expected).await;
    }

    let for_mail = "basicConstraints=critical,CA:TRUE\nnameConstraints=permitted;email:.bank.test";
    let with_email = SERVER.options("-days 2 -subj /CN=db.shop.test/emailAddress=a@shop.test");
    for (root, expected) in [(for_shop, TAKEN), (for_mail, "limits email addresses")] {
        bench.present(&[ROOT.with(root), with_email]);
        bench.check("an email", "", expected).await;
    }

    bench.present(&[ROOT, MIDDLE, UNDER_MIDDLE.with("")]);
    bench
        .check("TLS 1.2", "ssl_max_protocol_version=TLSv1.2", TAKEN)
        .await;
    bench
        .check("no root", "sslrootcert=~/middle.crt", UNTRUSTED)
        .await;
    bench.make(&ROOT);
    bench
        .check("an impostor", "sslrootcert=~/root.crt", "is wrong")
        .await;
}

#[tokio::test]
async fn long_serial_numbers_and_identifiers_are_read() {
    if lacks_binaries() {
        return;
    }
    let extension = "2.25.329800735698586629295641978511506172918=ASN1:NULL";
    let other_name = "subjectAltName=DNS:db.shop.test,\
                      otherName:2.25.329800735698586629295641978511506172918;UTF8:x";
    let authority = "basicConstraints=critical,CA:TRUE\n\
                     2.25.329800735698586629295641978511506172918=ASN1:NULL";
    let cases: &[(&str, &[Order])] = &[
        ("a server's serial", &[ROOT, SERVER.options(LONG_SERIAL)]),
        ("a root's serial", &[ROOT.options(LONG_SERIAL), SERVER]),
        ("a pinned serial", &[ALONE.options(LONG_SERIAL)]),
        ("an extension", &[ROOT, SERVER.with(extension)]),
        ("another name", &[ROOT, SERVER.with(other_name)]),
        (
            "the issuers' extensions",
            &[ROOT.with(authority), MIDDLE.with(authority), UNDER_MIDDLE],
        ),
    ];
    let mut bench = Bench::new();
    for (case, orders) in cases {
        bench.present(orders);
        bench.check(case, "", TAKEN).await;
        bench.check(case, "host=other.test", WRONG_NAME).await;
    }
}

#[tokio::test]
async fn a_name_is_matched_as_psql_matches_it() {
    if lacks_binaries() {
        return;
    }
    // The verdicts for the common name, for another name and for the address.
    let cases = [
        ("", [TAKEN, WRONG_NAME, WRONG_NAME]),
        ("subjectAltName=IP:127.0.0.1", [TAKEN, WRONG_NAME, TAKEN]),
        ("subjectAltName=DNS:*.test", [WRONG_NAME, TAKEN, WRONG_NAME]),
        (
            "subjectAltName=DNS:127.0.0.1",
            [WRONG_NAME, WRONG_NAME, TAKEN],
        ),
    ];
    let mut bench = Bench::new();
    for (names, verdicts) in cases {
        bench.present(&[ROOT, SERVER.with(names)]);
        for (host, expected) in ["DB.shop.test", "other.test", "127.0.0.1"]
            .iter()
            .zip(verdicts)
        {
            bench.check(names, &format!("host={host}"), expected).await;
        }
    }
}

#[tokio::test]
async fn an_unusual_host_is_checked_as_it_is_written() {
    if lacks_binaries() {
        return;
    }
    let mut bench = Bench::new();
    let names = "subjectAltName=DNS:db.1,DNS:*.shop.test,IP:0.0.0.0,IP:::1";
    bench.present(&[ROOT, SERVER.with(names)]);
    for (host, expected) in [
        ("db.1", TAKEN),
        ("db-.shop.test", TAKEN),
        ("0:0:0:0:0:0:0:1", TAKEN),
        ("db.2", "not valid for name \"db.2\""),
        (".shop.test", WRONG_NAME),
    ] {
        bench.check(names, &format!("host={host}"), expected).await;
    }
}

#[tokio::test]
async fn a_revoked_certificate_is_refused() {
    if lacks_binaries() {
        return;
    }
    let mut bench = Bench::new();
    bench.present(&[ROOT, SERVER]);
    bench.open_register("root");
    bench.list("before", 2020, 2999);
    bench.list("future", 2998, 2999);
    bench.revoke("db.shop.test");
    bench.list("after", 2021, 2999);
    bench.list("expired", 2022, 2023);
    bench.list("oldest", 2019, 2999);
    fs::create_dir(bench.folder.path().join("lists")).unwrap();
    bench.join("lists/1.crl", &["before"]);
    bench.join("lists/2.crl", &["after"]);
    bench.openssl("rehash lists");
    bench.check("a folder", "sslcrldir=~/lists", REVOKED).await;
    bench.check("no file", "sslcrl=~/missing", TAKEN).await;
    let cases: &[(&[&str], &str)] = &[
        (&["before"], TAKEN),
        (&["after"], REVOKED),
        (&["before", "after"], REVOKED),
        (&["after", "before"], REVOKED),
        (&["future", "after"], REVOKED),
        (&["oldest", "before"], TAKEN),
        (&["expired", "before"], TAKEN),
        (&["expired"], NO_LIST),
        (&["future"], NO_LIST),
    ];
    for (lists, expected) in cases {
        bench.join("all", lists);
        let case = lists.join(" and ");
        bench.check(&case, "sslcrl=~/all", expected).await;
    }
    bench.join("trusted", &["root.crt", "after"]);
    bench.check("among the roots", "", TAKEN).await;
    bench
        .check("among the roots", "sslcrl=~/before", REVOKED)
        .await;
}

#[tokio::test]
async fn a_root_answers_to_its_own_revocation_list() {
    if lacks_binaries() {
        return;
    }
    let mut bench = Bench::new();
    let chains: [&[Order]; 2] = [&[ROOT, SERVER.options(LONG_SERIAL)], &[ALONE]];
    for orders in chains {
        let root = orders[0].name;
        bench.make(&orders[0]);
        bench.open_register(root);
        bench.list("forged", 2020, 2999);
        bench.present(orders);
        bench.list("before", 2020, 2999);
        bench.list("expired", 2020, 2021);
        bench.revoke(root);
        bench.list("after", 2021, 2999);
        bench.check(root, "sslcrl=~/before", TAKEN).await;
        // psql is no judge here: OpenSSL 3.0 refuses a revoked root, and 3.6 takes it.
        for (list, expected) in [
            ("after", REVOKED),
            ("expired", NO_LIST),
            ("forged", "is wrong"),
        ] {
            let verdict = bench.verdict(&format!("sslcrl=~/{list}")).await;
            assert!(verdict.contains(expected), "{root} {list}: {verdict}");
        }
    }

    bench.present(&[ROOT.with("keyUsage=keyCertSign"), SERVER]);
    bench.open_register("root");
    bench.list("list", 2020, 2999);
    bench.check("no cRLSign", "", TAKEN).await;
    bench
        .check("no cRLSign", "sslcrl=~/list", "may not sign")
        .await;
}

#[tokio::test]
async fn a_certificate_serves_only_its_purpose() {
    if lacks_binaries() {
        return;
    }
    let signer = "basicConstraints=CA:TRUE\nkeyUsage=digitalSignature";
    let for_clients = "basicConstraints=CA:TRUE\nextendedKeyUsage=clientAuth";
    let unknown = "basicConstraints=CA:TRUE\n1.2.3.4=critical,ASN1:NULL";
    let policies = "basicConstraints=CA:TRUE\ncertificatePolicies=critical,1.2.3.4";
    let issuing = "basicConstraints=CA:TRUE\nkeyUsage=keyCertSign\nextendedKeyUsage=serverAuth";
    let serving = "keyUsage=digitalSignature\nextendedKeyUsage=serverAuth\nnsCertType=server";
    let cases: &[(&[Order], &str)] = &[
        (
            &[
                ROOT.with(issuing),
                MIDDLE.with(issuing),
                UNDER_MIDDLE.with(serving),
            ],
            TAKEN,
        ),
        (&[ALONE.with(serving)], TAKEN),
        (&[ROOT.with(policies), SERVER], TAKEN),
        (
            &[ROOT, MIDDLE.with(signer), UNDER_MIDDLE],
            "CN=middle is no authority",
        ),
        (&[ROOT.with(signer), SERVER], "CN=root is no authority"),
        (
            &[ROOT.with(for_clients), SERVER],
            "CN=root is not meant for",
        ),
        (&[ROOT.with(unknown), SERVER], "critical extension"),
        (
            &[ROOT, SERVER.with("keyUsage=keyCertSign,cRLSign")],
            "(keyUsage)",
        ),
        (
            &[ROOT, SERVER.with("keyUsage=nonRepudiation")],
            "(keyUsage)",
        ),
        (&[ROOT, SERVER.with("nsCertType=client")], "(nsCertType)"),
        (&[ALONE.with(for_clients)], "(extendedKeyUsage)"),
        (&[ALONE.with(unknown)], "critical extension"),
    ];
    let mut bench = Bench::new();
    for (number, (orders, expected)) in cases.iter().enumerate() {
        bench.present(orders);
        bench.check(&format!("case {number}"), "", expected).await;
    }
}

#[tokio::test]
async fn a_certificate_signed_by_a_namesake_is_no_root() {
    if lacks_binaries() {
        return;
    }
    let by_key = "subjectKeyIdentifier=hash\nauthorityKeyIdentifier=keyid:always";
    let by_serial = "subjectKeyIdentifier=none\nauthorityKeyIdentifier=issuer:always";
    let unsaid = "subjectKeyIdentifier=none\nauthorityKeyIdentifier=none";
    let mut bench = Bench::new();
    for (key, extensions) in [
        (ROOT.key, by_key),
        (ROOT.key, by_serial),
        ("rsa:2048", unsaid),
    ] {
        bench.make(&ALONE.with(AUTHORITY).key(key));
        bench.join("root.crt", &["db.shop.test.crt"]);
        bench.join("root.key", &["db.shop.test.key"]);
        bench.present(&[SERVER.with(extensions)]);
        bench.check(extensions, "", UNTRUSTED).await;
    }
}

#[tokio::test]
async fn what_is_out_of_reach_is_named_and_never_ends_in_plain_text() {
    if lacks_binaries() {
        return;
    }
    let mut bench = Bench::new();
    bench.present(&[ROOT, SERVER.key("rsa-pss -pkeyopt rsa_keygen_bits:2048")]);
    assert!(bench.psql_connects("sslmode=require"));
    let verdict = bench.verdict("sslmode=prefer").await;
    assert!(
        verdict.contains("kind of key that pgwright lacks"),
        "{verdict}"
    );
    assert_eq!(bench.verdict("sslmode=disable").await, TAKEN);

    bench.present(&[ROOT.key("ed448"), SERVER]);
    bench.check_limit("", "signature algorithm").await;

    let long_salt = "-days 2 -sigopt rsa_padding_mode:pss -sigopt rsa_pss_saltlen:max";
    bench.present(&[ROOT.key("rsa:2048"), SERVER.options(long_salt)]);
    bench.check_limit("", "salt of RSA-PSS").await;

    bench.present(&[ROOT, SERVER]);
    for text in ["", "junk"] {
        bench.write("list", text);
        bench
            .check_limit("sslcrl=~/list", "must hold revocation lists")
            .await;
    }

    bench.openssl("x509 -in root.crt -addtrust serverAuth -out marked");
    bench.make(&Order {
        name: "other",
        ..ROOT
    });
    for files in [&["marked"][..], &["other.crt", "marked"]] {
        bench.join("trusted", files);
        bench.check_limit("", "TRUSTED CERTIFICATE").await;
    }

    let printable = "[req]\ndistinguished_name=name\nstring_mask=nombstr\n[name]";
    bench.write("settings", printable);
    bench.openssl(&format!(
        "req -x509 -config settings -key root.key -subj /CN=root -addext {AUTHORITY} -out trusted"
    ));
    bench.check_limit("", "another string type").await;
}

#[tokio::test]
async fn channel_binding_names_the_certificates_that_it_needs() {
    if lacks_binaries() {
        return;
    }
    let mut bench = Bench::new();
    let admin = connect(&bench.server.url()).await;
    let role = "CREATE ROLE app LOGIN PASSWORD 'secret'";
    admin.batch_execute(role).await.unwrap();
    let rules = "local all all trust\nhost all all all scram-sha-256";
    bench.server.put("pg_hba.conf", rules).unwrap();
    let login = "user=app password=secret dbname=postgres";
    let bound = format!("{login} channel_binding=require");

    bench.present(&[ROOT, SERVER]);
    bench.check("SHA-256", &bound, TAKEN).await;
    let pss = "-days 2 -sigopt rsa_padding_mode:pss -sigopt rsa_pss_saltlen:digest";
    for orders in [
        [ROOT, SERVER.options("-days 2 -sha512")],
        [ROOT.key("rsa:2048"), SERVER.options(pss)],
        [ROOT, SERVER.options(LONG_SERIAL)],
    ] {
        bench.present(&orders);
        bench.check(orders[1].options, login, TAKEN).await;
        bench
            .check_limit(&bound, "certificate that pgwright can bind to")
            .await;
    }
}
