package moto

import (
	"bytes"
	"encoding/xml"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/time/rate"
)

const zonesPath = "/2013-04-01/hostedzone"

// Set is a resource record set, as the API has it.
type Set struct {
	Name          string
	Type          string
	SetIdentifier string  `xml:",omitempty"`
	Weight        int     `xml:",omitempty"`
	TTL           *uint32 `xml:",omitempty"`
	Values        []Value `xml:"ResourceRecords>ResourceRecord"`
	AliasTarget   *Alias  `xml:",omitempty"`
	HealthCheckID string  `xml:"HealthCheckId,omitempty"`
}

// Value is one record's data, in Route 53's spelling.
type Value struct{ Value string }

// Alias is where an alias leads.
type Alias struct {
	HostedZoneID         string `xml:"HostedZoneId"`
	DNSName              string
	EvaluateTargetHealth bool
}

// Plain returns a set with no routing policy.
func Plain(name, recordType string, ttl uint32, values ...string) Set {
	set := Set{Name: name, Type: recordType, TTL: &ttl}
	for _, value := range values {
		set.Values = append(set.Values, Value{value})
	}
	return set
}

type change struct {
	Action string
	Set    Set `xml:"ResourceRecordSet"`
}

type changeRequest struct {
	XMLName xml.Name `xml:"ChangeResourceRecordSetsRequest"`
	Changes []change `xml:"ChangeBatch>Changes>Change"`
}

type setsPage struct {
	XMLName              xml.Name `xml:"ListResourceRecordSetsResponse"`
	Sets                 []Set    `xml:"ResourceRecordSets>ResourceRecordSet"`
	IsTruncated          bool
	NextRecordName       string `xml:",omitempty"`
	NextRecordType       string `xml:",omitempty"`
	NextRecordIdentifier string `xml:",omitempty"`
	MaxItems             int
}

// Account is one test's AWS account. As a handler it is the strict layer. It is safe for concurrent use.
type Account struct {
	// Bare is moto's own API for the account, without the layer. After a write through it, only it may read that zone.
	Bare http.Handler

	mu sync.Mutex
	// sets has what moto last listed for each zone, until the next write.
	sets map[string][]Set
	// pageSize, unless it is 0, takes the place of the service's 300 sets and 100 zones.
	pageSize int
	// paces has a limit for each connection. One for the account would throttle a command for the requests of the one before it.
	paces     map[string]*rate.Limiter
	throttled int
}

var accounts atomic.Int64

// NewAccount returns an account with no zones. The test fails if a client goes past the rate limit.
func NewAccount(t testing.TB) *Account {
	t.Helper()
	server := &url.URL{Scheme: "http", Host: sharedServer(t).String()}
	id := fmt.Sprintf("%012d", accounts.Add(1))
	bare := &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(server)
		r.Out.Header.Set("X-Moto-Account-Id", id)
	}}
	a := &Account{Bare: bare, sets: map[string][]Set{}, paces: map[string]*rate.Limiter{}}
	t.Cleanup(func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		require.Zero(t, a.throttled, "requests past Route 53's rate limit")
	})
	return a
}

// SetPageSize makes the pages of zones and of sets smaller.
func (a *Account) SetPageSize(size int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.pageSize = size
}

// CreateZone returns the new zone's ID.
func (a *Account) CreateZone(t testing.TB, name string, private bool) string {
	t.Helper()
	vpc := ""
	if private {
		vpc = "<VPC><VPCRegion>us-east-1</VPCRegion><VPCId>vpc-0123abcd</VPCId></VPC>"
	}
	// moto 5.1 fails on a configuration with no comment.
	config := fmt.Sprintf("<HostedZoneConfig><Comment>test</Comment><PrivateZone>%t</PrivateZone></HostedZoneConfig>", private)
	body := fmt.Appendf(nil, "<CreateHostedZoneRequest><Name>%s</Name>%s<CallerReference>%d</CallerReference>%s</CreateHostedZoneRequest>",
		name, vpc, accounts.Add(1), config)
	reply, err := a.call(http.MethodPost, zonesPath, body)
	require.NoError(t, err)
	var created struct {
		ID string `xml:"HostedZone>Id"`
	}
	require.NoError(t, xml.Unmarshal(reply, &created))
	return path.Base(created.ID)
}

// Sets returns all of a zone, in the order of a listing.
func (a *Account) Sets(zoneID string) ([]Set, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	sets, err := a.read(zoneID)
	return slices.Clone(sets), err
}

// Upsert writes sets as the zone's administrator, with no checks.
func (a *Account) Upsert(t testing.TB, zoneID string, sets ...Set) {
	t.Helper()
	a.mu.Lock()
	defer a.mu.Unlock()
	var changes []change
	for _, set := range sets {
		set.Name = listedName(set.Name)
		changes = append(changes, change{"UPSERT", set})
	}
	_, err := a.write(zoneID, changes)
	require.NoError(t, err)
}

func (a *Account) read(zoneID string) ([]Set, error) {
	if sets, ok := a.sets[zoneID]; ok {
		return sets, nil
	}
	reply, err := a.call(http.MethodGet, zonesPath+"/"+zoneID+"/rrset?maxitems="+strconv.Itoa(1<<20), nil)
	if err != nil {
		return nil, err
	}
	var page setsPage
	err = xml.Unmarshal(reply, &page)
	if err != nil {
		return nil, err
	}
	for i, set := range page.Sets {
		if set.Type == "SOA" { // moto prints a Python dict here.
			page.Sets[i].Values = []Value{{"ns-2048.awsdns-64.com. awsdns-hostmaster.amazon.com. 1 7200 900 1209600 86400"}}
		}
	}
	a.sets[zoneID] = page.Sets
	return page.Sets, nil
}

// write sends few changes at a time, since an UPSERT counts twice. It returns moto's last reply.
func (a *Account) write(zoneID string, changes []change) (reply []byte, err error) {
	delete(a.sets, zoneID)
	for part := range slices.Chunk(changes, 200) {
		body, err := xml.Marshal(changeRequest{Changes: part})
		if err != nil {
			return nil, err
		}
		// The encoder writes this element for an alias too.
		body = bytes.ReplaceAll(body, []byte("<ResourceRecords></ResourceRecords>"), nil)
		reply, err = a.call(http.MethodPost, zonesPath+"/"+zoneID+"/rrset/", body)
		if err != nil {
			return nil, err
		}
	}
	return reply, nil
}

func (a *Account) call(method, target string, body []byte) ([]byte, error) {
	request := httptest.NewRequest(method, target, bytes.NewReader(body))
	request.Header.Set("Content-Type", "application/xml")
	// moto checks no signature, but finds the service by it.
	request.Header.Set("Authorization", "AWS4-HMAC-SHA256 Credential=admin/20260101/us-east-1/route53/aws4_request, Signature=0")
	reply := httptest.NewRecorder()
	a.Bare.ServeHTTP(reply, request)
	if reply.Code >= 300 {
		return nil, fmt.Errorf("moto answered %s %s with %d: %s", method, target, reply.Code, reply.Body)
	}
	return reply.Body.Bytes(), nil
}
