package etcd

import (
	"crypto/tls"
	"errors"
	"path/filepath"

	"github.com/tenantzone/tenantzone/integration/internal/siteca"
	"github.com/tenantzone/tenantzone/integration/internal/stack"
)

// Certificates is the PEM files of a new CA, of a member on 127.0.0.1, and of a client.
type Certificates struct {
	CA, ClientCert, ClientKey string

	serverCert, serverKey string
	client                *tls.Config
}

// NewCertificates writes the files into dir.
func NewCertificates(dir string) (*Certificates, error) {
	ca, err := siteca.New(stack.Domain)
	if err != nil {
		return nil, err
	}
	in := func(name string) string { return filepath.Join(dir, name) }
	c := &Certificates{
		CA: in("ca.pem"), ClientCert: in("client.pem"), ClientKey: in("client.key"), serverCert: in("server.pem"),
		serverKey: in("server.key"),
	}
	err = errors.Join(stack.WriteFile(c.CA, siteca.PEM(ca.Root)), ca.IssueForLoopback(c.serverCert, c.serverKey),
		ca.IssueForLoopback(c.ClientCert, c.ClientKey))
	if err != nil {
		return nil, err
	}
	pair, err := tls.LoadX509KeyPair(c.ClientCert, c.ClientKey)
	c.client = &tls.Config{RootCAs: ca.Roots(), Certificates: []tls.Certificate{pair}}
	return c, err
}
