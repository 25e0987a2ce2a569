package tool

import (
	"path/filepath"
	"testing"
)

// LoopbackCertificate writes a new key and a self-signed certificate for 127.0.0.1 into dir, and returns their paths.
func LoopbackCertificate(t testing.TB, dir string) (certFile, keyFile string) {
	t.Helper()
	certFile, keyFile = filepath.Join(dir, "loopback.pem"), filepath.Join(dir, "loopback.key")
	OpenSSL(t, dir, "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-days", "2",
		"-subj", "/CN=loopback", "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", keyFile, "-out", certFile)
	return certFile, keyFile
}
