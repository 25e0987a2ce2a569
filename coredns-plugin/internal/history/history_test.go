package history

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/dnstest"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/journal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

func TestAFullHistoryOfHostileRecordsIsOneMessageOfPlainLines(t *testing.T) {
	origin := journal.Origin{Time: time.Now(), Cause: journal.Update, Key: dnstest.Name(`k\010`), Source: netip.IPv6Loopback()}
	long := strings.Repeat(`\027\010\255`, 80)
	apex := dnstest.Name("@")
	change := Event{Zone: apex, Outcome: Changed, Entry: journal.NewEntry(origin, dnstest.Put(t, dnstest.Zone(t),
		`a\013\010b CAA 0 issue "\010\027"`, `b URI 1 1 "\010"`, `c TYPE10 \# 2 0a1b`, `d TXT "`+long+`"`))}

	var recent Recent
	for i := range 100 {
		origin.Key = dnsname.MustParse(fmt.Sprint("k", i))
		refused := refusal.Scope.Because("%s", long)
		recent.add(NewEvent(apex, origin, Refused, refused))
		recent.add(NewEvent(apex, origin, Unchanged, nil))
		recent.addUnproven(NewEvent(apex, origin, Refused, refused))
	}
	events := recent.events()
	assert.Len(t, events, maxRefused+maxUnchanged+maxUnproven)
	for _, e := range append(events, change) {
		assert.Regexp(t, fmt.Sprintf(`^[ -~]{1,%d}$`, maxLine), e.Text())
	}
	const recordOverhead, questionAndSignature = 12 + 3, 1000
	assert.Less(t, (MaxChanges+len(events))*(len(change.String())+recordOverhead)+questionAndSignature, dns.MaxMsgSize)
}
