package lxd

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/tenantzone/tenantzone/internal/credential"
	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/internal/pemtext"
	"github.com/tenantzone/tenantzone/internal/textfile"
)

const maxPEM = 1 << 20

var errNotPinned = errors.New("its certificate is not the one in --server-cert")

// Files are the paths of a remote client's PEM files. Without ServerCert the system's CAs vouch for the daemon.
type Files struct{ ClientCert, ClientKey, ServerCert string }

// Remote is a client of the daemon at an https URL, whose port is 8443 unless given. It does not connect yet.
func Remote(address string, files Files) (*Client, error) {
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "https" || u.Hostname() == "" || u.User != nil || strings.Trim(u.Path, "/") != "" || u.RawQuery != "" {
		return nil, fault.Usage("--url must look like https://host:8443")
	}
	if files.ClientCert == "" || files.ClientKey == "" {
		return nil, fault.Usage("--url needs --client-cert and --client-key")
	}
	pair, err := credential.KeyPair(files.ClientCert, files.ClientKey)
	if err != nil {
		return nil, fault.Usage("%w", err)
	}
	config := &tls.Config{
		// The daemon names no CA that it would accept, so the pair is sent whatever it asks for.
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &pair, nil },
	}
	if files.ServerCert != "" {
		if err := pin(config, files.ServerCert); err != nil {
			return nil, err
		}
	}
	base := "https://" + net.JoinHostPort(strings.ToLower(u.Hostname()), cmp.Or(u.Port(), "8443"))
	return newClient(base, base, &http.Transport{TLSClientConfig: config, Proxy: http.ProxyFromEnvironment}), nil
}

// pin accepts one certificate and no other. A daemon's own is self-signed, and seldom holds the name that it is reached by.
func pin(config *tls.Config, path string) error {
	text, err := textfile.Read(path, maxPEM)
	if err != nil {
		return err
	}
	pinned, err := pemtext.Certificates(text)
	if err != nil {
		return fault.Usage("%s holds no certificate in PEM; give the daemon's server.crt or cluster.crt: %w", path, err)
	}
	config.InsecureSkipVerify = true
	config.VerifyConnection = func(state tls.ConnectionState) error {
		if shown := state.PeerCertificates[0].Raw; !bytes.Equal(shown, pinned[0].Raw) {
			return fmt.Errorf("%w (it has the fingerprint %x)", errNotPinned, sha256.Sum256(shown))
		}
		return nil
	}
	return nil
}
