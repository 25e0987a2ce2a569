package etcd_test

import (
	"fmt"
	"strings"
	"time"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
)

// answer is an rcode's name, or why there was no reply.
type answer string

const (
	noError  answer = "NOERROR"
	servFail answer = "SERVFAIL"
	refused  answer = "REFUSED"
	nxRRset  answer = "NXRRSET"
	yxDomain answer = "YXDOMAIN"
	noReply  answer = "no reply: "

	// patience is far beyond the time in which a server must answer, with or without etcd.
	patience = 30 * time.Second
)

// text is one TXT record.
func text(tenant *stack.Tenant, label, value string) []dns.RR {
	record := &dns.TXT{Hdr: dns.RR_Header{Name: label + "." + tenant.Zone, Rrtype: dns.TypeTXT, Class: dns.ClassINET, Ttl: 60}}
	for ; value != ""; value = value[min(len(value), 255):] {
		record.Txt = append(record.Txt, value[:min(len(value), 255)])
	}
	return []dns.RR{record}
}

// set is an update that leaves a label with one text.
func set(tenant *stack.Tenant, label, value string) *dns.Msg {
	m := new(dns.Msg).SetUpdate(tenant.Zone)
	m.RemoveRRset(text(tenant, label, ""))
	m.Insert(text(tenant, label, value))
	return m
}

// claim is set, for a label that must not be in use.
func claim(tenant *stack.Tenant, label, value string) *dns.Msg {
	m := set(tenant, label, value)
	m.NameNotUsed(text(tenant, label, ""))
	return m
}

func remove(tenant *stack.Tenant, labels ...string) *dns.Msg {
	m := new(dns.Msg).SetUpdate(tenant.Zone)
	for _, label := range labels {
		m.RemoveName(text(tenant, label, ""))
	}
	return m
}

// probe is an update with only a prerequisite, which holds.
func probe(tenant *stack.Tenant) *dns.Msg {
	m := new(dns.Msg).SetUpdate(tenant.Zone)
	m.NameNotUsed(text(tenant, "never-used", ""))
	return m
}

// send signs an update and sends it once. Any goroutine may call it.
func (s *server) send(network string, tenant *stack.Tenant, m *dns.Msg) answer {
	return s.sendWithin(patience, network, tenant, m)
}

func (s *server) sendWithin(timeout time.Duration, network string, tenant *stack.Tenant, m *dns.Msg) answer {
	m.Compress = true
	client := dns.Client{Net: network, Timeout: timeout, TsigSecret: tenant.Key.Sign(m)}
	reply, _, err := client.Exchange(m, s.Addr().String())
	if err != nil && (reply == nil || reply.Rcode == dns.RcodeSuccess) {
		return noReply + answer(err.Error())
	}
	return answer(dns.RcodeToString[reply.Rcode])
}

func (s *server) apply(tenant *stack.Tenant, m *dns.Msg) {
	s.t.Helper()
	require.Equal(s.t, noError, s.send("tcp", tenant, m))
}

// publish sets a label to its own name, and requires that the next query sees that.
func (s *server) publish(tenant *stack.Tenant, label string) {
	s.t.Helper()
	require.Equal(s.t, noError, s.send("udp", tenant, set(tenant, label, label)))
	s.requireText(tenant, label, label)
}

func (s *server) query(network, name string, qtype uint16, timeout time.Duration) (*dns.Msg, error) {
	client := dns.Client{Net: network, Timeout: timeout}
	reply, _, err := client.Exchange(new(dns.Msg).SetQuestion(name, qtype), s.Addr().String())
	if err == nil && !reply.Authoritative {
		err = fmt.Errorf("%s gets %s, with no authority", name, dns.RcodeToString[reply.Rcode])
	}
	return reply, err
}

func (s *server) lookUp(tenant *stack.Tenant, label string) (values []string, err error) {
	reply, err := s.query("tcp", label+"."+tenant.Zone, dns.TypeTXT, patience)
	if err != nil {
		return nil, err
	}
	return texts(reply), nil
}

func texts(reply *dns.Msg) (values []string) {
	for _, record := range reply.Answer {
		values = append(values, strings.Join(record.(*dns.TXT).Txt, ""))
	}
	return values
}

func (s *server) requireText(tenant *stack.Tenant, label string, want ...string) {
	s.t.Helper()
	got, err := s.lookUp(tenant, label)
	require.NoError(s.t, err)
	require.Equal(s.t, want, got, label)
}

func (s *server) serial(zone string) uint32 {
	s.t.Helper()
	reply, err := s.query("udp", zone, dns.TypeSOA, patience)
	require.NoError(s.t, err)
	require.Len(s.t, reply.Answer, 1)
	return reply.Answer[0].(*dns.SOA).Serial
}

// serves reports whether the server answers for a zone.
func (s *server) serves(zone string) bool {
	s.t.Helper()
	reply, err := s.query("udp", zone, dns.TypeNS, patience)
	require.NotNil(s.t, reply, err)
	return reply.Authoritative
}

func (s *server) transferRecords(key stack.Key, request *dns.Msg) (records []dns.RR, err error) {
	transfer := dns.Transfer{ReadTimeout: patience, TsigSecret: key.Sign(request)}
	envelopes, err := transfer.In(request, s.Addr().String())
	if err != nil {
		return nil, err
	}
	for envelope := range envelopes {
		records, err = append(records, envelope.RR...), envelope.Error
	}
	return records, err
}

func (s *server) transfer(key stack.Key, request *dns.Msg) (lines []string, err error) {
	records, err := s.transferRecords(key, request)
	for _, record := range records {
		lines = append(lines, record.String())
	}
	return lines, err
}

func (s *server) axfr(tenant *stack.Tenant) []string {
	s.t.Helper()
	zone, err := s.transfer(tenant.Key, new(dns.Msg).SetAxfr(tenant.Zone))
	require.NoError(s.t, err)
	return zone
}

// ixfr is the changes since a serial. It requires that they are not the whole zone.
func (s *server) ixfr(tenant *stack.Tenant, since uint32) []string {
	s.t.Helper()
	changes, err := s.transfer(tenant.Key, new(dns.Msg).SetIxfr(tenant.Zone, since, ".", "."))
	require.NoError(s.t, err)
	require.Greater(s.t, len(changes), 2)
	require.Contains(s.t, changes[1], fmt.Sprintf(" %d ", since), "the transfer is not incremental")
	return changes
}
