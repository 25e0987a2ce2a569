// Package tlsfiles gives a TLS server the certificate that its files hold now, so that a renewal needs no restart.
package tlsfiles

import (
	"crypto/tls"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/tenantzone/tenantzone/internal/pemtext"
	"github.com/tenantzone/tenantzone/internal/textfile"
)

const (
	maxPEMBytes = 1 << 20
	rereadAfter = time.Second
)

// Pair is a certificate with its chain, and its key. It is safe for concurrent use.
type Pair struct {
	certFile, keyFile string
	onFault           func(error)

	mu        sync.Mutex
	loaded    *tls.Certificate
	readAt    time.Time
	lastFault string
}

// Load reads the files. onFault is told, once for each cause, when they later fail to load.
func Load(certFile, keyFile string, onFault func(error)) (*Pair, error) {
	loaded, err := read(certFile, keyFile)
	if err != nil {
		return nil, err
	}
	return &Pair{certFile: certFile, keyFile: keyFile, onFault: onFault, loaded: loaded, readAt: time.Now()}, nil
}

func read(certFile, keyFile string) (*tls.Certificate, error) {
	certText, certErr := textfile.ReadFile(certFile, maxPEMBytes)
	keyText, keyErr := textfile.ReadFile(keyFile, maxPEMBytes)
	if err := errors.Join(certErr, keyErr); err != nil {
		return nil, err
	}
	loaded, err := tls.X509KeyPair(pemtext.Tidy(certText), pemtext.Tidy(keyText))
	if err != nil {
		return nil, fmt.Errorf("%s and %s are not a certificate and its key, in PEM and with no passphrase: %w", certFile, keyFile, err)
	}
	return &loaded, nil
}

// Current returns the certificate. Files that do not load leave the last one in use, since a renewal writes one after the other.
func (p *Pair) Current() *tls.Certificate {
	p.mu.Lock()
	defer p.mu.Unlock()
	if time.Since(p.readAt) < rereadAfter {
		return p.loaded
	}
	p.readAt = time.Now()
	loaded, err := read(p.certFile, p.keyFile)
	switch {
	case err == nil:
		p.loaded, p.lastFault = loaded, ""
	case err.Error() != p.lastFault:
		p.lastFault = err.Error()
		p.onFault(err)
	}
	return p.loaded
}

// GetCertificate is Current, for tls.Config.
func (p *Pair) GetCertificate(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	return p.Current(), nil
}
