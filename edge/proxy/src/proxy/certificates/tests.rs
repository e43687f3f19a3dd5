use std::fs;
use std::path::PathBuf;

use rcgen::{CertificateParams, KeyPair};
use tempfile::TempDir;
use whorl_protect::CertificateState;

use super::*;

struct Bench {
    folder: TempDir,
    certificates: Certificates,
    status: Arc<Mutex<Option<CertificateStatus>>>,
}

impl Bench {
    /// The store is never started, so it asks no authority.
    fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let settings = AcmeSettings {
            directory: "https://authority.test/dir".into(),
            email: None,
            challenge: None,
            folder: Some(folder.path().join("acme")),
            boards: Vec::new(),
        };
        let status = Arc::new(Mutex::new(None));
        let shown = Arc::clone(&status);
        let certificates = Certificates::new(settings, move |status| *shown.lock().unwrap() = Some(status));
        Self { folder, certificates, status }
    }

    /// The first of the names tells the certificates apart.
    fn files(&self, names: &[&str], last_year: i32) -> [PathBuf; 2] {
        let mut parameters = CertificateParams::new(names.iter().map(|it| (*it).into()).collect::<Vec<_>>()).unwrap();
        parameters.not_after = rcgen::date_time_ymd(last_year, 1, 1);
        let key = KeyPair::generate().unwrap();
        let path = self.folder.path().join(names[0]);
        fs::write(&path, parameters.self_signed(&key).unwrap().pem() + &key.serialize_pem()).unwrap();
        [path.clone(), path]
    }

    fn site(&self, hosts: &[&str], names: &[&str]) -> SiteCertificate {
        site(hosts, Some(CertificateSource::Files(self.files(names, 3000))))
    }

    fn commit(&self, files: Vec<[PathBuf; 2]>, sites: Vec<SiteCertificate>) -> CertificateStatus {
        self.certificates.commit(WantedCertificates { files, sites, acme_names: Vec::new() }.prepare().unwrap());
        self.status.lock().unwrap().take().unwrap()
    }

    fn chosen_for(&self, name: &str) -> String {
        let key = self.certificates.0.shelf.load().choose(Some(name)).unwrap();
        let (_, leaf) = x509_parser::parse_x509_certificate(&key.cert[0]).unwrap();
        let first = leaf.subject_alternative_name().unwrap().unwrap().value.general_names[0].to_string();
        first.trim_start_matches("DNSName(").trim_end_matches(')').into()
    }
}

fn site(hosts: &[&str], source: Option<CertificateSource>) -> SiteCertificate {
    SiteCertificate { hosts: hosts.iter().map(|host| (*host).into()).collect(), source }
}

#[test]
fn a_name_gets_its_sites_certificate_or_else_one_that_fits_or_else_the_default() {
    let bench = Bench::new();
    let files = vec![
        bench.files(&["default"], 3000),
        bench.files(&["expired", "old.test", "both.test"], 2001),
        bench.files(&["wide", "*.shop.test", "both.test"], 3000),
        bench.files(&["narrow", "blog.shop.test"], 3000),
    ];
    let sites = vec![
        bench.site(&["API.shop.test."], &["api", "api.shop.test"]),
        bench.site(&["*.farm.test", "cart.shop.test"], &["farm", "*.farm.test"]),
        site(&["www.shop.test", "new.test"], Some(CertificateSource::Acme)),
        site(&["plain.test"], None),
    ];
    bench.commit(files, sites);
    for (name, chosen) in [
        ("api.shop.test", "api"),
        ("blog.shop.test", "wide"),
        ("www.shop.test", "wide"),
        ("cart.shop.test", "wide"),
        ("a.farm.test", "farm"),
        ("a.b.farm.test", "farm"),
        ("both.test", "wide"),
        ("old.test", "expired"),
        ("a.b.shop.test", "default"),
        ("shop.test", "default"),
        ("new.test", "default"),
        ("plain.test", "default"),
    ] {
        assert_eq!(bench.chosen_for(name), chosen, "{name}");
    }
}

#[test]
fn an_edge_can_serve_while_any_of_its_sites_has_a_good_certificate() {
    let bench = Bench::new();
    let waiting = || site(&["new.test"], Some(CertificateSource::Acme));
    let expired = || site(&["old.test"], Some(CertificateSource::Files(bench.files(&["old.test"], 2001))));
    assert!(!bench.commit(Vec::new(), vec![waiting()]).can_serve);
    assert!(bench.commit(Vec::new(), vec![waiting(), expired()]).can_serve);
    assert!(bench.commit(Vec::new(), vec![waiting(), site(&["plain.test"], None)]).can_serve);
    let status = bench.commit(Vec::new(), vec![bench.site(&["good.test"], &["good.test"]), waiting(), expired()]);
    let states: Vec<_> = status.certificates.iter().map(|it| it.state).collect();
    assert!(status.can_serve);
    assert_eq!(states, [CertificateState::Expired, CertificateState::Missing, CertificateState::Valid]);
}

#[test]
fn a_thousand_sites_each_get_their_own_and_a_commit_keeps_what_is_still_wanted() {
    let bench = Bench::new();
    let names: Vec<_> = (0..1000).map(|number| format!("site{number}.test")).collect();
    let mut sites: Vec<_> = names.iter().map(|name| bench.site(&[name], &[name])).collect();
    sites.push(site(&["a.test", "b.test"], Some(CertificateSource::Acme)));
    let status = bench.commit(Vec::new(), sites);
    assert!(names.iter().all(|name| bench.chosen_for(name) == *name));
    let report = serde_json::to_value(whorl_protect::CertificatesReport::of(status.certificates)).unwrap();
    assert!(report.to_string().len() < 20_000 && report["counts"]["valid"] == 1000);
    assert_eq!(report["most_urgent"][0]["name"], "a.test");

    let managed = || match &bench.certificates.0.stock().entries.last().unwrap().supply {
        Supply::Acme(managed) => Arc::clone(managed),
        Supply::Files(_) => panic!("expected ACME"),
    };
    let before = managed();
    bench.commit(Vec::new(), vec![site(&["b.test", "a.test"], Some(CertificateSource::Acme))]);
    assert!(Arc::ptr_eq(&before, &managed()));
    assert_eq!(bench.chosen_for("site1.test"), "localhost");
}

#[test]
fn hosts_that_a_certificate_cannot_cover_are_named() {
    let bench = Bench::new();
    let prepare = |site| WantedCertificates { sites: vec![site], ..WantedCertificates::default() }.prepare();
    let warnings = |site| prepare(site).unwrap().warnings.concat();
    assert!(warnings(site(&["a.test", "*.a.test"], Some(CertificateSource::Acme))).contains("not be for *.a.test"));
    assert!(warnings(bench.site(&["a.test", "www.a.test"], &["*.a.test"])).ends_with("is not for a.test"));
    let refusal = prepare(site(&["*.a.test"], Some(CertificateSource::Acme))).err().unwrap();
    assert!(refusal.to_string().contains("wildcard"));
}
