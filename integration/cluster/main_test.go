// Package cluster tests Tenantzone on three nodes of a real host that share a Raft log.
package cluster

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

func TestMain(m *testing.M) { stacktest.Main(m) }

type fields = stack.Fields

// world is a site on the cluster that can sign, with the tenant tdemo.
type world struct {
	*stack.Cluster
	site *stack.Site
	demo *stack.Tenant
	// leader was active when the site was made, and standbys were not.
	leader   *stack.Host
	standbys []*stack.Host
}

func newWorld(t *testing.T) *world {
	t.Helper()
	w := &world{Cluster: stacktest.SharedCluster(t)}
	w.leader = w.active(t)
	w.standbys = slices.DeleteFunc(slices.Clone(w.Hosts), func(h *stack.Host) bool { return h == w.leader })
	w.site = stacktest.Site(t, w.leader)
	w.demo = stacktest.Onboard(t, w.site, "tdemo", fields{"index": 1, "max_certs": 0, "max_records": 0})
	w.awaitNodes(t, w.Hosts...)
	return w
}

func (w *world) active(t *testing.T) *stack.Host {
	t.Helper()
	h, err := w.Active(t.Context())
	require.NoError(t, err)
	return h
}

// awaitNodes waits until nodes serve the tenant. A standby of OpenBao checks tokens itself, and hears of them late.
func (w *world) awaitNodes(t *testing.T, hosts ...*stack.Host) {
	t.Helper()
	for _, h := range hosts {
		stacktest.Eventually(t, h.Addr+" to serve the tenant", func() error {
			_, err := w.demo.At(h.Node).Read(t.Context(), "self")
			return err
		})
	}
}

func write(t *testing.T, c *stack.Client, path string, body fields) *stack.Response {
	t.Helper()
	response, err := c.Write(t.Context(), path, body)
	require.NoError(t, err)
	return response
}

func read(t *testing.T, c *stack.Client, path string) *stack.Response {
	t.Helper()
	response, err := c.Read(t.Context(), path)
	require.NoError(t, err)
	return response
}

// signRequest asks for a certificate for a new key.
func signRequest() (fields, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	der, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{}, key)
	return fields{"csr": string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: der})), "labels": "api"}, err
}

type crl struct{ *x509.RevocationList }

func fetchCRL(ctx context.Context, c *stack.Client, issuer *x509.Certificate) (crl, error) {
	der, err := c.File(ctx, "crl")
	if err != nil {
		return crl{}, err
	}
	list, err := x509.ParseRevocationList(der)
	if err != nil {
		return crl{}, err
	}
	return crl{list}, list.CheckSignatureFrom(issuer)
}

// holds takes a serial number in hex with colons.
func (c crl) holds(serial string) bool {
	number, ok := new(big.Int).SetString(strings.ReplaceAll(serial, ":", ""), 16)
	return ok && slices.ContainsFunc(
		c.RevokedCertificateEntries, func(e x509.RevocationListEntry) bool { return e.SerialNumber.Cmp(number) == 0 },
	)
}

// publish adds a name to a tenant's zone, and looks it up.
func publish(ctx context.Context, server *stack.CoreDNS, key stack.Key, zone, label string) error {
	name := label + "." + zone
	record, err := dns.NewRR(name + " 60 A 10.20.129.1")
	if err != nil {
		return err
	}
	update := new(dns.Msg).SetUpdate(zone)
	update.Insert([]dns.RR{record})
	client := dns.Client{Net: "tcp", Timeout: time.Minute, TsigSecret: key.Sign(update)}
	reply, _, err := client.ExchangeContext(ctx, update, server.Addr().String())
	if err != nil {
		return fmt.Errorf("adding %s: %w", name, err)
	}
	if reply.Rcode != dns.RcodeSuccess {
		return fmt.Errorf("adding %s: %s", name, dns.RcodeToString[reply.Rcode])
	}
	if reply, _, err = client.ExchangeContext(ctx, new(dns.Msg).SetQuestion(name, dns.TypeA), server.Addr().String()); err != nil {
		return fmt.Errorf("asking for %s: %w", name, err)
	}
	if len(reply.Answer) != 1 {
		return fmt.Errorf("%s was added, and the answer is %v", name, reply)
	}
	return nil
}
