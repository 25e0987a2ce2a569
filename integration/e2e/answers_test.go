package e2e_test

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/tool"
)

// inZone spells out @ as tdemo's zone.
func inZone(lines ...string) []string {
	var spelled []string
	for _, line := range lines {
		spelled = append(spelled, strings.ReplaceAll(line, "@", demoZone))
	}
	return spelled
}

func (w *world) addRecords(t *testing.T, records ...string) {
	t.Helper()
	commands := []string{"zone " + demoZone}
	for _, record := range inZone(records...) {
		commands = append(commands, "update add "+record)
	}
	w.as(w.demo).Apply(t, commands...)
}

func TestAnswersAreAuthoritative(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stack.CoreDNSConfig{})
	w.publishes(t, w.other, "db")
	const (
		api      = "api.@ 60 IN A 10.20.129.1"
		www      = "www.@ 60 IN CNAME api.@"
		alias    = "alias.@ 60 IN CNAME www.@"
		dangling = "dangling.@ 60 IN CNAME absent.@"
		outside  = "outside.@ 60 IN CNAME www.example.org."
		foreign  = "foreign.@ 60 IN CNAME db." + otherZone
		cut      = "child.@ 60 IN NS ns.child.@"
		glue     = "ns.child.@ 60 IN A 10.20.129.53"
	)
	w.addRecords(t, api, www, alias, dangling, outside, foreign, cut, glue,
		"a.b.deep.@ 60 A 10.20.129.2",
		"*.apps.@ 60 A 10.20.129.3", "own.apps.@ 60 TXT own", "x.empty.apps.@ 60 TXT x",
		"*.to.@ 60 CNAME api.@")
	// RFC 2308: the SOA of a negative answer lives no longer than its minimum, the pool's negative_ttl.
	soa := fmt.Sprintf("@ 10 IN SOA %s. hostmaster.%s %d 3600 600 1209600 10", stack.NameServer, siteZone, w.serial(t, demoZone))

	for name, c := range map[string]struct {
		question, status string
		answer           []string
		negative         bool
	}{
		"a name":                            {"api.@ A", "NOERROR", []string{api}, false},
		"no such type":                      {"api.@ TXT", "NOERROR", nil, true},
		"no such name":                      {"absent.@ A", "NXDOMAIN", nil, true},
		"below a name":                      {"x.api.@ A", "NXDOMAIN", nil, true},
		"a CNAME chain":                     {"alias.@ A", "NOERROR", []string{alias, www, api}, false},
		"the CNAME itself":                  {"alias.@ CNAME", "NOERROR", []string{alias}, false},
		"a CNAME to no such type":           {"www.@ TXT", "NOERROR", []string{www}, true},
		"a CNAME to no such name":           {"dangling.@ A", "NXDOMAIN", []string{dangling}, true},
		"a CNAME out of the zone":           {"outside.@ A", "NOERROR", []string{outside}, false},
		"a CNAME to another tenant":         {"foreign.@ A", "NOERROR", []string{foreign}, false},
		"an empty non-terminal":             {"b.deep.@ A", "NOERROR", nil, true},
		"a wildcard":                        {"x.apps.@ A", "NOERROR", []string{"x.apps.@ 60 IN A 10.20.129.3"}, false},
		"a wildcard, two labels down":       {"y.x.apps.@ A", "NOERROR", []string{"y.x.apps.@ 60 IN A 10.20.129.3"}, false},
		"a wildcard without the type":       {"x.apps.@ TXT", "NOERROR", nil, true},
		"a wildcard's parent":               {"apps.@ A", "NOERROR", nil, true},
		"a name hides the wildcard":         {"own.apps.@ A", "NOERROR", nil, true},
		"so does an empty non-terminal":     {"empty.apps.@ A", "NOERROR", nil, true},
		"and nothing below it is covered":   {"y.empty.apps.@ A", "NXDOMAIN", nil, true},
		"a wildcard CNAME":                  {"x.to.@ A", "NOERROR", []string{"x.to.@ 60 IN CNAME api.@", api}, false},
		"DS at a cut belongs to the parent": {"child.@ DS", "NOERROR", nil, true},
	} {
		t.Run(name, func(t *testing.T) {
			reply := w.dig(t, inZone(strings.Fields(c.question)...)...)
			assert.Equal(t, c.status, reply.Status)
			assert.Equal(t, []string{"qr", "aa", "rd"}, reply.Flags)
			assert.Equal(t, inZone(c.answer...), reply.Answer)
			if c.negative {
				assert.Equal(t, inZone(soa), reply.Authority)
			}
		})
	}

	for _, question := range []string{"child.@ NS", "www.child.@ A", "ns.child.@ A"} {
		t.Run("a referral for "+question, func(t *testing.T) {
			reply := w.dig(t, inZone(strings.Fields(question)...)...)
			assert.Equal(t, "NOERROR", reply.Status)
			assert.NotContains(t, reply.Flags, "aa")
			assert.Empty(t, reply.Answer)
			assert.Equal(t, inZone(cut), reply.Authority)
			assert.Equal(t, inZone(glue), reply.Additional)
		})
	}

	t.Run("the question's case is kept", func(t *testing.T) {
		reply := w.dig(t, "ApI.TdEmO."+siteZone)
		assert.Equal(t, []string{"10.20.129.1"}, reply.Values())
		assert.Contains(t, reply.Text, ";ApI.TdEmO.")
	})

	t.Run("a CNAME loop ends", func(t *testing.T) {
		loop := []string{"ping.@ 60 IN CNAME pong.@", "pong.@ 60 IN CNAME ping.@"}
		w.addRecords(t, loop...)
		assert.Equal(t, inZone(loop...), w.dig(t, "ping."+demoZone).Answer)
	})

	t.Run("ANY gets one set, as in RFC 8482", func(t *testing.T) {
		w.addRecords(t, "many.@ 60 A 10.20.129.4", "many.@ 60 TXT text", "many.@ 60 MX 10 api.@")
		reply := w.dig(t, "+notcp", "many."+demoZone, "ANY")
		assert.Equal(t, "NOERROR", reply.Status)
		assert.Len(t, reply.Answer, 1)
		assert.Equal(t, "NXDOMAIN", w.dig(t, "absent."+demoZone, "ANY").Status)
	})

	t.Run("no recursion", func(t *testing.T) {
		for _, name := range []string{"www.example.org.", siteZone, "nobody." + siteZone, "."} {
			reply := w.dig(t, "+recurse", name, "NS")
			assert.Equal(t, "REFUSED", reply.Status, name)
			assert.Equal(t, []string{"qr", "rd"}, reply.Flags, name)
		}
	})
}

func TestEDNSIsAnsweredInKind(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stack.CoreDNSConfig{})
	assert.Contains(t, w.dig(t, demoZone, "SOA").Text, "EDNS: version: 0")
	assert.NotContains(t, w.dig(t, "+noedns", demoZone, "SOA").Text, "EDNS:")
	assert.Contains(t, w.dig(t, "+dnssec", demoZone, "SOA").Text, "flags: do;")
	assert.Equal(t, "BADVERS", w.dig(t, "+edns=1", "+noednsnegotiation", demoZone, "SOA").Status)

	unknownOption := w.dig(t, "+ednsopt=65001:abcd", demoZone, "SOA")
	assert.Len(t, unknownOption.Answer, 1)
	assert.NotContains(t, unknownOption.Text, "OPT=65001", "RFC 6891: an unknown option is not echoed")
}

var messageSize = regexp.MustCompile(`MSG SIZE +rcvd: (\d+)`)

func TestAnAnswerTooBigForUDPIsTruncatedAndWholeOverTCP(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stack.CoreDNSConfig{})
	for label, count := range map[string]int{"medium": 8, "large": 60} {
		var records []string
		for i := range count {
			records = append(records, fmt.Sprintf("%s.@ 60 TXT %0100d", label, i))
		}
		w.addRecords(t, records...)
	}
	signed := "-k" + tool.KeyFile(t, w.demo.Key)

	for name, c := range map[string]struct {
		label     string
		options   []string
		limit     int
		truncated bool
	}{
		"without EDNS":       {"medium", []string{"+noedns"}, 512, true},
		"with room":          {"medium", []string{"+bufsize=1232"}, 1232, false},
		"with a small size":  {"medium", []string{"+bufsize=600"}, 600, true},
		"past the EDNS size": {"large", []string{"+bufsize=1232"}, 1232, true},
		"signed":             {"large", []string{"+bufsize=1232", signed}, 1232, true},
	} {
		t.Run(name, func(t *testing.T) {
			reply := w.dig(t, append([]string{"+ignore", c.label + "." + demoZone, "TXT"}, c.options...)...)
			assert.Equal(t, c.truncated, slices.Contains(reply.Flags, "tc"), reply.Text)
			assert.True(t, reply.Verified(), reply.Text)
			size, err := strconv.Atoi(messageSize.FindStringSubmatch(reply.Text)[1])
			require.NoError(t, err)
			assert.LessOrEqual(t, size, c.limit)
		})
	}

	retried := w.dig(t, "large."+demoZone, "TXT")
	require.Contains(t, retried.Text, "(TCP)")
	require.Len(t, retried.Answer, 60)
}

func TestAZoneOfManyMessagesTransfersWholeAndSigned(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stack.CoreDNSConfig{})
	const batches, each = 4, 200 // about 180 KB
	for batch := range batches {
		var records []string
		for i := range each {
			records = append(records, fmt.Sprintf("n%d-%d.@ 60 TXT %0200d", batch, i, i))
		}
		w.addRecords(t, records...)
	}
	reply := tool.Transfer(t, w.server.Addr(), w.demo.Key, demoZone)
	require.True(t, reply.Verified())
	require.Len(t, reply.Answer, batches*each+3)
}
