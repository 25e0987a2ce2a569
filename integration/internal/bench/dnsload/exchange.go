package dnsload

import (
	"context"
	"fmt"
	"net/netip"
	"time"

	"github.com/miekg/dns"
)

// fudge is how many seconds a signature lasts.
const fudge = 300

// Expect asks for a record's name, and requires that record alone.
func Expect(ctx context.Context, server netip.AddrPort, want *dns.A) error {
	client := dns.Client{Timeout: 10 * time.Second}
	reply, _, err := client.ExchangeContext(ctx, new(dns.Msg).SetQuestion(want.Hdr.Name, dns.TypeA), server.String())
	if err != nil {
		return err
	}
	if len(reply.Answer) != 1 || !dns.IsDuplicate(reply.Answer[0], want) {
		return fmt.Errorf("got %s %v, and should have got %v", dns.RcodeToString[reply.Rcode], reply.Answer, want)
	}
	return nil
}

// Fill adds the tenant's records by signed updates over network, which is "udp" or "tcp". It tries once.
func (t Tenant) Fill(ctx context.Context, network string, server netip.AddrPort) error {
	const perMessage = 500
	for first := 0; first < t.Records; first += perMessage {
		var records []dns.RR
		for i := first; i < min(first+perMessage, t.Records); i++ {
			records = append(records, t.Record(i))
		}
		if err := t.Add(ctx, network, server, records); err != nil {
			return err
		}
	}
	return nil
}

// Add adds records to the tenant's zone in one signed update. It tries once.
func (t Tenant) Add(ctx context.Context, network string, server netip.AddrPort, records []dns.RR) error {
	client := dns.Client{Net: network, Timeout: time.Minute, TsigSecret: map[string]string{t.KeyName(): t.Secret}}
	m := new(dns.Msg).SetUpdate(t.Zone())
	m.Insert(records)
	reply, _, err := client.ExchangeContext(ctx, m.SetTsig(t.KeyName(), dns.HmacSHA256, fudge, time.Now().Unix()), server.String())
	if reply != nil && reply.Rcode != dns.RcodeSuccess {
		err = fmt.Errorf("the answer is %s", dns.RcodeToString[reply.Rcode])
	}
	if err != nil {
		return fmt.Errorf("updating %s: %w", t.Zone(), err)
	}
	return nil
}
