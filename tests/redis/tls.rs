use std::process::Command;

use ratelimit_workspace::RedisServer;

use crate::{is_shared, on, patient};

#[test]
fn tls_needs_a_certificate_that_is_trusted() {
    let folder = tempfile::tempdir().unwrap();
    let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 -keyout key.pem -out cert.pem \
                   -subj /CN=localhost -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE";
    assert!(
        Command::new("openssl")
            .args(request.split_whitespace())
            .current_dir(&folder)
            .output()
            .unwrap()
            .status
            .success()
    );
    let [key, certificate] = ["key.pem", "cert.pem"].map(|name| folder.path().join(name));
    let server = RedisServer::with(&format!(
        "tls-port {{port}}\ntls-key-file {key:?}\ntls-cert-file {certificate:?}\ntls-auth-clients no"
    ));
    let (_, port): (String, u16) = server.run("CONFIG GET tls-port");
    let options = patient(format!("rediss://127.0.0.1:{port}"));

    let trusting = options.clone().root_certificate(std::fs::read(certificate).unwrap());
    assert!(is_shared(&on(trusting, "1/s").build().unwrap()));
    let error = on(options, "1/s").build().unwrap_err();
    assert!(error.to_string().contains("certificate"), "{error}");
}
