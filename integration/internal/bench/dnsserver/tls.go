package dnsserver

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tenantzone/tenantzone/integration/internal/port"
	"github.com/tenantzone/tenantzone/integration/internal/siteca"
	"github.com/tenantzone/tenantzone/integration/internal/stack"
)

// tlsListener is a port for DNS over TLS, with the files of its P-256 key and its certificate.
type tlsListener struct {
	port              uint16
	certFile, keyFile string
}

// HasTLS reports whether the server can answer over TLS. Knot 3.2 and PowerDNS 4.7 cannot.
func (s *Server) HasTLS() bool { return s.configureTLS != nil }

// ServeTLS restarts a server that HasTLS with a further port, TLSAddr. It writes the key and the certificate into dir.
func (s *Server) ServeTLS(ctx context.Context, dir string) error {
	listen, err := port.Reserve()
	if err != nil {
		return err
	}
	s.release = append(s.release, listen.Release)
	s.TLSAddr = listen.V4()
	l := tlsListener{port: listen.Number(), certFile: filepath.Join(dir, s.Name+".pem"), keyFile: filepath.Join(dir, s.Name+".key")}
	ca, err := siteca.New(stack.Domain)
	if err != nil {
		return err
	}
	if err := ca.IssueForLoopback(l.certFile, l.keyFile); err != nil {
		return err
	}
	if err := s.configureTLS(l); err != nil {
		return err
	}
	_, err = s.Restart(ctx)
	return err
}

func (o *Ours) addTLSBlock(l tlsListener) error {
	o.CoreDNS.Config.After = slices.Concat(o.CoreDNS.Config.After, []string{
		fmt.Sprintf("tls://.:%d {", l.port), stack.Bind(), fmt.Sprintf("tls %q %q", l.certFile, l.keyFile),
		"errors", "prometheus " + o.CoreDNS.MetricsAddr().String(), "tenantzone", "}",
	})
	return nil
}

const bindTLS = `tls bench { cert-file %q; key-file %q; };
options {
    listen-on port %d tls bench { 127.0.0.1; };`

func addBINDTLS(dir string, l tlsListener) error {
	path := filepath.Join(dir, "named.conf")
	conf, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return stack.WriteFile(path, strings.Replace(string(conf), "options {", fmt.Sprintf(bindTLS, l.certFile, l.keyFile, l.port), 1))
}
