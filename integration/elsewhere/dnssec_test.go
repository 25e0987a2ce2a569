package elsewhere_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
	"github.com/tenantzone/tenantzone/integration/internal/tool"
)

const child = "tdemo." + domain

// signedSite is parents that sign their own zones, above a pool with a DNS server and short TTLs.
type signedSite struct{ *parents }

// await runs an operator's command until its output matches.
func (s signedSite) await(pattern, script string) {
	s.t.Helper()
	stacktest.Eventually(s.t, pattern, func() error {
		out, _ := s.command(s.asOperator(script)).CombinedOutput() // A failing check is output too.
		if !regexp.MustCompile("(?m)" + pattern).Match(out) {
			return fmt.Errorf("the output is:\n%s", out)
		}
		return nil
	})
}

func (s signedSite) asOperator(script string) string {
	return "BAO_TOKEN=" + s.site.Operator.Token() + " " + script
}

// doctor returns the command for a new resolver, which has the engine's present text and reaches the parent.
func (s signedSite) doctor() string {
	delegations, err := s.site.Operator.Read(s.t.Context(), "delegations")
	require.NoError(s.t, err)
	parent := fmt.Sprintf("server:\n\tcache-max-ttl: 1\n\tcache-max-negative-ttl: 1\nstub-zone:\n\tname: %s\n\tstub-addr: 127.0.0.1@%d\n",
		domain, s.bind.Addr.Port())
	return "tenantctl doctor --resolver " + tool.Unbound(s.t, delegations.Text("config")+parent).String()
}

// syncs requires that a round leaves the parent with the DS records that the tenant prints, and returns those.
func (s signedSite) syncs(count int) []string {
	s.t.Helper()
	s.exits(0, s.sync)
	require.Contains(s.t, s.exits(0, s.sync), "no change")
	var wanted []string
	if count > 0 {
		wanted = dsData(strings.Split(strings.TrimSpace(s.exits(0, s.asOperator("tenantctl dns ds --tenant tdemo"))), "\n"))
	}
	found := dsData(tool.Dig(s.t, s.bind.Addr, "+norecurse", child, "DS").Answer)
	require.ElementsMatch(s.t, wanted, found)
	require.Len(s.t, found, count)
	return found
}

func dsData(lines []string) (data []string) {
	for _, line := range lines {
		words := strings.Fields(strings.ToUpper(line))
		words = words[slices.Index(words, "DS")+1:]
		data = append(data, strings.Join(words[:3], " ")+" "+strings.Join(words[3:], ""))
	}
	return data
}

// awaitConfirmation waits until a round may change the parent's DS records.
func (s signedSite) awaitConfirmation() {
	s.t.Helper()
	stacktest.Eventually(s.t, "the server to confirm the key", func() error {
		answer, err := s.site.Operator.Read(s.t.Context(), "delegations", [2]string{"format", "zone"})
		if err == nil && fmt.Sprint(answer.Data["unconfirmed"]) != "[]" {
			return fmt.Errorf("unconfirmed: %v", answer.Data["unconfirmed"])
		}
		return err
	})
}

func (s signedSite) retire() {
	s.t.Helper()
	stacktest.Eventually(s.t, "retire to be allowed", func() error {
		_, err := s.site.Operator.Write(s.t.Context(), "pools/default/dnssec/retire", nil)
		return err
	})
}

func TestTheParentsDSFollowsEnablingARolloverAndDisabling(t *testing.T) {
	t.Parallel()
	s := signedSite{newParents(t, "", "dnssec-policy default;")}
	s.write("pools/default", fields{"addresses": s.site.DNSPort.V4().String(), "ttl": 1, "negative_ttl": 1, "retry": 1})
	s.write("tenants/tdemo", nil)
	stacktest.CoreDNS(t, s.site, stack.CoreDNSConfig{})
	s.syncs(0)
	require.Contains(t, s.exits(3, s.asOperator("tenantctl dns ds --tenant tdemo")), "DNSSEC is off")

	s.write("pools/default", fields{"dnssec": true})
	s.await(`^dnssec +default +on +key tags \d+ +signed until 20`, "tenantctl site status")
	s.awaitConfirmation()
	first := s.syncs(1)
	doctor := s.doctor()
	s.await(`^ok +chain .* validates 1 of the 1 top zones`, doctor)

	s.write("pools/default/dnssec/rotate", nil)
	s.await(`^warning +dnssec .* is rolling\n +mend: +\S(.|\n)*^warning +chain .* lack the new DS: `+child+`$`, doctor)
	s.awaitConfirmation()
	require.Subset(t, s.syncs(2), first)
	s.await(`^ok +chain`, doctor)
	s.retire()
	s.await(`^dnssec +default +on `, "tenantctl site status")
	s.await(`^failed +chain .* rejects these zones, as it does when its trust anchor.*: `+child+`$`, doctor)
	doctor = s.doctor()
	s.await(`^warning +chain .* also have a DS that matches no key: `+child+`$`, doctor)
	require.NotEqual(t, first, s.syncs(1))

	s.write("pools/default", fields{"dnssec": false})
	s.await(`^warning +chain .* still have a DS: `+child+`$`, doctor)
	s.syncs(0)
	s.await(`^warning +chain .* by a trust anchor: `+child+`$`, doctor)
	s.update("update add " + child + " 1 DS " + first[0])
	s.await(`^failed +chain .* DS matches no key .*: `+child+`$`, doctor)
	s.update("update delete " + child + " DS")
	s.retire()
	s.await(`^dnssec +default +off`, "tenantctl site status")
	s.syncs(0)
	s.await(`^ok +chain .* validates 0 of`, s.doctor())
}
