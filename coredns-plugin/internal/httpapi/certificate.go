package httpapi

import (
	"crypto/tls"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/serverlog"
	"github.com/tenantzone/tenantzone/internal/pemtext"
	"github.com/tenantzone/tenantzone/internal/textfile"
)

const (
	maxPEMBytes = 1 << 20
	rereadAfter = time.Second
)

// Certificate is the server's certificate and key, as their files last held them. It is safe for concurrent use.
type Certificate struct {
	certFile, keyFile string
	log               serverlog.Logger

	mu        sync.Mutex
	pair      *tls.Certificate
	readAt    time.Time
	lastFault string // so that each is logged once
}

// LoadCertificate reads a certificate with its chain, and its key.
func LoadCertificate(certFile, keyFile string, log serverlog.Logger) (*Certificate, error) {
	pair, err := readPair(certFile, keyFile)
	if err != nil {
		return nil, err
	}
	return &Certificate{certFile: certFile, keyFile: keyFile, log: log, pair: pair, readAt: time.Now()}, nil
}

func readPair(certFile, keyFile string) (*tls.Certificate, error) {
	certText, certErr := textfile.ReadFile(certFile, maxPEMBytes)
	keyText, keyErr := textfile.ReadFile(keyFile, maxPEMBytes)
	if err := errors.Join(certErr, keyErr); err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair(pemtext.Tidy(certText), pemtext.Tidy(keyText))
	if err != nil {
		return nil, fmt.Errorf("%s and %s are not a certificate and its key, in PEM and with no passphrase: %w", certFile, keyFile, err)
	}
	return &pair, nil
}

// get is for tls.Config. Files that do not load leave the last pair in use, since a renewal writes one after the other.
func (c *Certificate) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.readAt) < rereadAfter {
		return c.pair, nil
	}
	c.readAt = time.Now()
	pair, err := readPair(c.certFile, c.keyFile)
	switch {
	case err == nil:
		c.pair, c.lastFault = pair, ""
	case err.Error() != c.lastFault:
		c.lastFault = err.Error()
		c.log.Warningf("http_tls: the earlier certificate stays in use: %v", err)
	}
	return c.pair, nil
}
