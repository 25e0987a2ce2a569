package spelled

import (
	"testing"

	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/stretchr/testify/assert"
)

func TestTheStateKeepsItsSpellingOnlyWhileThatMeansTheSame(t *testing.T) {
	for _, c := range []struct {
		rule        Rule
		prior, live string
		same        bool
	}{
		{Duration, "1h", "3600", true},
		{Duration, "1d", "86401", false},
		{Size, "64MiB", "67108864", true},
		{Size, "64MB", "67108864", false},
		{HostName, " NS1.Example.NET.\n", "ns1.example.net", true},
		{Prefix, "2001:DB8:0::1", "2001:db8::1/128", true},
		{Address, "192.0.2.1:53", "192.0.2.1", true},
		{Address, "192.0.2.1:5353", "192.0.2.1", false},
		{Address, "[2001:db8::53]:53", "2001:db8::53", true},
		{Address, "2001:db8::1:53", "2001:db8::1", false},
		{Endpoint, "DNS.example.net", "dns.example.net:53", true},
		{Pattern, "www.", "www", false},
	} {
		want := map[bool]string{true: c.prior, false: c.live}[c.same]
		assert.Equal(t, want, c.rule.String(types.StringValue(c.prior), c.live).ValueString())
	}
}

func TestOrderCountsInAListAndNotInASet(t *testing.T) {
	typed, live := []string{"B.net", "a.net", "b.net."}, []string{"a.net", "b.net"}
	assert.Equal(t, SetOf(typed), HostName.Set(SetOf(typed), live))
	list := HostName.List(types.ListNull(types.StringType), typed)
	assert.Equal(t, list, HostName.List(list, []string{"b.net", "a.net"}))
	assert.Equal(t, live, HostName.Texts(HostName.List(list, live)))
}

// A request carries the form, and the engine answers with it. If that read differently, every apply would fail.
func FuzzAFormIsItsOwnForm(f *testing.F) {
	for _, seed := range []string{"90m", "2GiB", "[::ffff:192.0.2.1]:53", "[2001:db8::53]:53", "Host.example:053", `a\.b.example.net.`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, typed string) {
		for _, rule := range []Rule{Duration, Size, HostName, Prefix, Address, Endpoint, Mailbox, Pattern, RecordType} {
			form := rule.form(typed)
			assert.Equal(t, form, rule.form(form))
		}
	})
}
