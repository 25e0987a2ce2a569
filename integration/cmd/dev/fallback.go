package main

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"time"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
)

// This file stands in for the programs that a machine may lack. Each function reads and writes the same files as the
// command that it replaces, so that any mix of the two works.

const timeout = 30 * time.Second

// replace is nsupdate: it makes text, a record, the only one of its set.
func (d *demo) replace(ctx context.Context, key stack.Key, text string) (string, error) {
	record, err := dns.NewRR(text)
	if err != nil {
		return "", err
	}
	update := new(dns.Msg).SetUpdate(d.tdemo.Zone)
	update.RemoveRRset([]dns.RR{record})
	update.Insert([]dns.RR{record})
	client := dns.Client{Timeout: timeout, TsigSecret: key.Sign(update)}
	reply, _, err := client.ExchangeContext(ctx, update, d.dns.Addr().String())
	if err != nil {
		return "", err
	}
	if reply.Rcode != dns.RcodeSuccess {
		failure := "update failed: " + dns.RcodeToString[reply.Rcode]
		return failure, errors.New(failure)
	}
	return "", nil
}

// lookUp is dig: it returns the address of apiName.
func (d *demo) lookUp(ctx context.Context) (string, error) {
	client := dns.Client{Timeout: timeout}
	reply, _, err := client.ExchangeContext(ctx, new(dns.Msg).SetQuestion(apiName+".", dns.TypeA), d.dns.Addr().String())
	if err != nil {
		return "", err
	}
	if len(reply.Answer) == 1 {
		if a, ok := reply.Answer[0].(*dns.A); ok {
			return a.A.String(), nil
		}
	}
	return "", fmt.Errorf("expected one address, and got:\n%s", reply)
}

// makeCSR is openssl ecparam and openssl req.
func (d *demo) makeCSR(context.Context) (string, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return "", err
	}
	keyDER, err := x509.MarshalECPrivateKey(key)
	if err != nil {
		return "", err
	}
	csrDER, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{}, key)
	if err != nil {
		return "", err
	}
	return "", errors.Join(
		stack.WriteFile(d.state.path("api.key"), string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: keyDER}))),
		stack.WriteFile(d.state.path("api.csr"), string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: csrDER}))),
	)
}

// serveInGo is openssl s_server.
func (d *demo) serveInGo() error {
	key, keyErr := os.ReadFile(d.state.path("api.key"))
	leaf, leafErr := os.ReadFile(d.state.path("api.pem"))
	chain, chainErr := os.ReadFile(d.state.path("chain.pem"))
	if err := errors.Join(keyErr, leafErr, chainErr); err != nil {
		return err
	}
	pair, err := tls.X509KeyPair(slices.Concat(leaf, []byte("\n"), chain), key)
	if err != nil {
		return err
	}
	listener, err := tls.Listen("tcp", d.https.V4().String(), &tls.Config{Certificates: []tls.Certificate{pair}})
	if err != nil {
		return err
	}
	server := &http.Server{Handler: http.FileServer(http.Dir(d.state.path("www"))), ReadHeaderTimeout: timeout}
	d.closers = append(d.closers, func() { _ = server.Close() })
	go func() { d.died <- fmt.Errorf("the web server has stopped: %w", server.Serve(listener)) }()
	return nil
}

// fetch is curl.
func (d *demo) fetch(ctx context.Context) (string, error) {
	address, err := d.lookUp(ctx)
	if err != nil {
		return "", err
	}
	client := http.Client{Timeout: timeout, Transport: &http.Transport{
		DisableKeepAlives: true,
		TLSClientConfig:   &tls.Config{RootCAs: d.site.CA.Roots()},
		DialContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, fmt.Sprintf("%s:%d", address, d.https.Number()))
		},
	}}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, fmt.Sprintf("https://%s:%d/hello", apiName, d.https.Number()), nil)
	if err != nil {
		return "", err
	}
	resp, err := client.Do(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return string(body), err
}
