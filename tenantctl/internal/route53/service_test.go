package route53

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/internal/backend"
)

const (
	zone         = "example.org."
	sessionToken = "the-session-token"
)

// reply is one answer of a script.
type reply struct {
	status int
	body   string
	header http.Header
	err    error
}

// script stands for the network. It gives its replies in turn, and the last one for ever.
type script struct {
	replies []reply
	times   []time.Time
	bodies  []string
}

func (s *script) Do(request *http.Request) (*http.Response, error) {
	next := s.replies[min(len(s.times), len(s.replies)-1)]
	var body []byte
	if request.Body != nil {
		body, _ = io.ReadAll(request.Body)
	}
	s.times = append(s.times, time.Now())
	s.bodies = append(s.bodies, string(body))
	if next.err != nil {
		return nil, next.err
	}
	recorder := httptest.NewRecorder()
	for name := range next.header {
		recorder.Header().Set(name, next.header.Get(name))
	}
	recorder.WriteHeader(next.status)
	_, _ = recorder.WriteString(next.body)
	return recorder.Result(), nil
}

func scripted(options Options, replies ...reply) (*Backend, *script) {
	s := &script{replies: replies}
	return fromConfig(aws.Config{
		Region: defaultRegion, BaseEndpoint: aws.String("http://127.0.0.1:1"), HTTPClient: s,
		Credentials: credentials.NewStaticCredentialsProvider("id", "the-secret", sessionToken),
	}, options), s
}

func ok(body string) reply { return reply{status: http.StatusOK, body: body} }

func refusal(status int, code, message string) reply {
	body := fmt.Sprintf("<ErrorResponse><Error><Code>%s</Code><Message>%s</Message></Error></ErrorResponse>", code, message)
	return reply{status: status, body: body}
}

func zoneXML(id, name string, private bool) string {
	const format = "<HostedZone><Id>/hostedzone/%s</Id><Name>%s</Name><Config><PrivateZone>%t</PrivateZone></Config></HostedZone>"
	return fmt.Sprintf(format, id, name, private)
}

func zonesPage(zones, more string) reply {
	return ok("<R><HostedZones>" + zones + "</HostedZones>" + more + "<MaxItems>100</MaxItems></R>")
}

func setXML(name, recordType, more string, values ...string) string {
	records := ""
	for _, value := range values {
		records += "<ResourceRecord><Value>" + value + "</Value></ResourceRecord>"
	}
	const format = "<ResourceRecordSet><Name>%s</Name><Type>%s</Type><TTL>60</TTL>" +
		"<ResourceRecords>%s</ResourceRecords>%s</ResourceRecordSet>"
	return fmt.Sprintf(format, name, recordType, records, more)
}

func setsPage(sets, more string) reply {
	return ok("<R><ResourceRecordSets>" + sets + "</ResourceRecordSets>" + more + "<MaxItems>300</MaxItems></R>")
}

var (
	oneZone  = zonesPage(zoneXML("Z1", zone, false), "")
	apex     = setXML(zone, "SOA", "", "ns.example.net. h.example.net. 1 2 3 4 5") + setXML(zone, "NS", "", "NS.example.net")
	accepted = ok("<R><ChangeInfo><Id>C1</Id></ChangeInfo></R>")
)

func records(t *testing.T, lines ...string) (rrs []dns.RR) {
	for _, line := range lines {
		rr, err := dns.NewRR(line)
		require.NoError(t, err)
		rrs = append(rrs, rr)
	}
	return rrs
}

// texts is a new set of count TXT records, whose values have the given length with their quotes.
func texts(label string, count, length int) backend.Set {
	set := backend.Set{Name: label + "." + zone, Type: dns.TypeTXT}
	for i := range count {
		header := dns.RR_Header{Name: set.Name, Rrtype: set.Type, Class: dns.ClassINET, Ttl: 60}
		set.Now = append(set.Now, &dns.TXT{Hdr: header, Txt: []string{fmt.Sprintf("%03d", i) + strings.Repeat("x", length-5)}})
	}
	return set
}

func group(sets ...backend.Set) backend.Group { return backend.Group{Sets: sets} }
