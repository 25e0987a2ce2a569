package neighbourbench

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"net/netip"
	"time"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
)

// patience is how long any one request may take before the run fails.
const patience = time.Minute

var (
	errBadKey = errors.New("the answer is BADKEY")
	// errRefused is a refusal at a limit, which is a right answer to the loud tenant alone.
	errRefused = errors.New("refused")
)

// update replaces the record set of one record, by a signed update over network, which is "udp" or "tcp". It tries once.
func update(ctx context.Context, network string, server netip.AddrPort, key stack.Key, zone string, record dns.RR) error {
	m := new(dns.Msg).SetUpdate(zone)
	m.RemoveRRset([]dns.RR{record})
	m.Insert([]dns.RR{record})
	client := dns.Client{Net: network, Timeout: patience, TsigSecret: key.Sign(m)}
	reply, _, err := client.ExchangeContext(ctx, m, server.String())
	switch {
	case reply == nil, reply.Rcode == dns.RcodeSuccess:
		return err
	case reply.IsTsig() != nil && reply.IsTsig().Error == dns.RcodeBadKey:
		return errBadKey
	case reply.Rcode == dns.RcodeRefused, reply.Rcode == dns.RcodeNotAuth: // The latter is for a zone that the server has yet to learn of.
		return fmt.Errorf("an update of %s was %w with %s", zone, errRefused, dns.RcodeToString[reply.Rcode])
	}
	return fmt.Errorf("an update of %s got %s", zone, dns.RcodeToString[reply.Rcode])
}

// textRecord is a TXT record of about size bytes, whose data is random and so does not compress to nothing.
func textRecord(name string, size int) *dns.TXT {
	const perString = 255
	random := make([]byte, size*3/4)
	_, _ = rand.Read(random) // It never fails.
	record := &dns.TXT{Hdr: dns.RR_Header{Name: name, Rrtype: dns.TypeTXT, Class: dns.ClassINET, Ttl: 300}}
	for text := base64.RawStdEncoding.EncodeToString(random); text != ""; text = text[min(perString, len(text)):] {
		record.Txt = append(record.Txt, text[:min(perString, len(text))])
	}
	return record
}

// newCSR returns a request in DER, for a new key.
func newCSR(names ...string) ([]byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	return x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{DNSNames: names}, key)
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
