package session_test

import (
	"slices"
	"testing"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/internal/records"
	"github.com/tenantzone/tenantzone/tenantctl/internal/session/sessiontest"
)

func TestARevisionGetsThroughInAZoneWhoseSerialNeverHolds(t *testing.T) {
	s, server := sessiontest.New(t)
	apply(t, s, server, records.Add{Name: "api", Data: []string{"192.0.2.1"}})
	p, err := s.Publisher(t.Context())
	require.NoError(t, err)
	name := "api." + sessiontest.Zone
	set, err := p.ReadSet(t.Context(), sessiontest.Zone, name, dns.TypeA)
	require.NoError(t, err)

	guarded := make(chan struct{}, 100)
	server.JudgeUpdates(func(update *dns.Msg) int {
		if slices.ContainsFunc(update.Answer, func(rr dns.RR) bool { return rr.Header().Rrtype == dns.TypeSOA }) {
			guarded <- struct{}{}
			return dns.RcodeNXRrset
		}
		return dns.RcodeSuccess
	})
	values := records.Values{Name: name, Type: dns.TypeA, Data: []string{"192.0.2.2"}, TTL: records.KeepTTL}
	_, err = records.Revise{Values: values, Zone: sessiontest.Zone, Seen: records.Version(set)}.Apply(t.Context(), p, false)
	require.NoError(t, err)
	assert.Len(t, guarded, 5)
	assert.Equal(t, []string{"api A 192.0.2.2"}, server.Records())
}

func TestAnApprovedOperationSendsNothingThatItsPreviewLacked(t *testing.T) {
	s, server := sessiontest.New(t)
	p, err := s.Publisher(t.Context())
	require.NoError(t, err)
	operation := records.ImportText{Text: "db 60 A 192.0.2.2\n", Zone: sessiontest.Zone, Prune: true}
	preview, err := operation.Apply(t.Context(), p, true)
	require.NoError(t, err)

	apply(t, s, server, records.Add{Name: "late", Data: []string{"192.0.2.3"}})
	_, err = records.Approved{Operation: operation, Preview: preview}.Apply(t.Context(), p, false)
	require.ErrorIs(t, err, records.ErrNotApproved)
	assert.Equal(t, []string{"late A 192.0.2.3"}, server.Records())
}
