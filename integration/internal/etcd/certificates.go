package etcd

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"net"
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
	err = errors.Join(stack.WriteFile(c.CA, siteca.PEM(ca.Root)), issue(ca, c.serverCert, c.serverKey),
		issue(ca, c.ClientCert, c.ClientKey))
	if err != nil {
		return nil, err
	}
	pair, err := tls.LoadX509KeyPair(c.ClientCert, c.ClientKey)
	c.client = &tls.Config{RootCAs: ca.Roots(), Certificates: []tls.Certificate{pair}}
	return c, err
}

// issue gives no common name, which etcd would take for a user's.
func issue(ca *siteca.CA, certFile, keyFile string) error {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	template := &x509.Certificate{
		NotBefore: ca.Root.NotBefore, NotAfter: ca.Root.NotAfter, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	certDER, err := x509.CreateCertificate(rand.Reader, template, ca.Root, key.Public(), ca.RootKey)
	if err != nil {
		return err
	}
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return err
	}
	return errors.Join(
		stack.WriteFile(certFile, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER}))),
		stack.WriteFile(keyFile, string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}))),
	)
}
