//! `openssl ts` as an authority on a loopback port, and as a forger.

use std::{
    fs,
    io::{BufRead, BufReader, Read, Write},
    net::TcpListener,
    process::Command,
    sync::{Arc, Mutex},
};

use tempfile::TempDir;

use crate::support::{Home, Ran};

pub const EC: &str = "ec -pkeyopt ec_paramgen_curve:P-256";
pub const STAMPING: &str = "-addext extendedKeyUsage=critical,timeStamping";
pub const LEAF: &str = "-addext basicConstraints=critical,CA:FALSE";

/// A folder of keys and certificates.
#[derive(Clone)]
pub struct Openssl(Arc<TempDir>);

impl Openssl {
    pub fn new() -> Self {
        let it = Self(Arc::new(TempDir::new().unwrap()));
        let settings = "[tsa]\ndefault_tsa=t\n[t]\nserial=serial\nsigner_digest=sha256\ndefault_policy=1.2.3.4\n\
                        digests=sha256\ness_cert_id_alg=sha256\nclock_precision_digits=3\naccuracy=secs:1\ntsa_name=yes\n";
        it.write("tsa.cnf", settings.as_bytes());
        it
    }

    pub fn write(&self, name: &str, bytes: &[u8]) {
        fs::write(self.0.path().join(name), bytes).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.0.path().join(name)).unwrap()
    }

    #[track_caller]
    pub fn run(&self, line: &str) -> Ran {
        Ran::of(Command::new("openssl").args(line.split_whitespace()).current_dir(self.0.path())).exits(0)
    }

    /// Makes `NAME.key` and `NAME.crt`. Without an issuer, the certificate signs itself.
    pub fn certify(&self, name: &str, key: &str, issuer: Option<&str>, more: &str) {
        let issuer = issuer.map(|it| format!("-CA {it}.crt -CAkey {it}.key")).unwrap_or_default();
        self.run(&format!(
            "req -x509 -newkey {key} -nodes -subj /CN={name} -keyout {name}.key -out {name}.crt {issuer} {more}"
        ));
    }

    pub fn stamp(&self, query: &[u8], signer: &str, more: &str) -> Vec<u8> {
        self.write("query", query);
        self.run(&format!(
            "ts -reply -config tsa.cnf -queryfile query -signer {signer}.crt -inkey {signer}.key -out answer {more}"
        ));
        self.read("answer")
    }

    /// The last stamp's contents, changed and signed again by anyone, which `ts` itself would refuse.
    pub fn sign_again(&self, signer: &str, change: impl Fn(&mut Vec<u8>)) -> Vec<u8> {
        self.run("ts -reply -in answer -token_out -out token");
        self.run("cms -verify -noverify -binary -inform DER -in token -out info");
        let mut info = self.read("info");
        change(&mut info);
        self.write("info", &info);
        let form = "-nodetach -binary -nosmimecap -econtent_type 1.2.840.113549.1.9.16.1.4 -outform DER";
        self.run(&format!("cms -sign {form} -in info -signer {signer}.crt -inkey {signer}.key -out token"));
        let token = self.read("token");
        let length = u16::try_from(token.len() + 5).unwrap().to_be_bytes();
        [&[0x30, 0x82], &length[..], &[0x30, 3, 2, 1, 0], &token].concat()
    }
}

type Answer = Box<dyn Fn(&[u8]) -> Option<Vec<u8>> + Send>;

pub struct Authority {
    answer: Arc<Mutex<Answer>>,
    /// The last query and its answer.
    pub last: Arc<Mutex<(Vec<u8>, Vec<u8>)>>,
}

impl Authority {
    /// Named in the home's settings, with `authority.pem`. It is down until it is told how to answer.
    pub fn of(home: &Home, trusted: &[u8]) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        home.write("authority.pem", trusted);
        let address = listener.local_addr().unwrap();
        home.configure(&format!("[stamps]\nurl = \"http://{address}\"\ncertificate = \"authority.pem\""));
        let it = Self { answer: Arc::new(Mutex::new(Box::new(|_| None))), last: Arc::default() };
        let (answer, last) = (it.answer.clone(), it.last.clone());
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let mut reader = BufReader::new(&stream);
                let head: Vec<_> = (&mut reader).lines().map(Result::unwrap).take_while(|it| !it.is_empty()).collect();
                let length =
                    head.iter().find_map(|it| it.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
                let mut query = vec![0; length.unwrap()];
                reader.read_exact(&mut query).unwrap();
                let (status, body) = answer.lock().unwrap()(&query).map_or((503, Vec::new()), |body| (200, body));
                *last.lock().unwrap() = (query, body.clone());
                let head =
                    format!("HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-length: {}\r\n\r\n", body.len());
                (&stream).write_all(&[head.as_bytes(), &body].concat()).unwrap();
            }
        });
        it
    }

    pub fn answer(&self, openssl: &Openssl, with: impl Fn(&Openssl, &[u8]) -> Vec<u8> + Send + 'static) {
        let openssl = openssl.clone();
        *self.answer.lock().unwrap() = Box::new(move |query| Some(with(&openssl, query)));
    }
}

/// An authority whose certificate signs itself, and works.
pub fn stamping(home: &Home) -> (Openssl, Authority) {
    let openssl = Openssl::new();
    openssl.certify("tsa", EC, None, STAMPING);
    let authority = Authority::of(home, &openssl.read("tsa.crt"));
    authority.answer(&openssl, |it, query| it.stamp(query, "tsa", ""));
    (openssl, authority)
}
