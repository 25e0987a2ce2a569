package servers

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tenantzone/tenantzone/api/feed"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/signing"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
)

const (
	// maxNames is how many names of each list are kept. With maxServers, it keeps a pool's record within one Raft entry.
	maxNames = 10
	// maxWord is the length to which a release or a reason is cut.
	maxWord = 64

	// reasonNewStore is the reason of a server whose store is not the one that has the pool's records.
	reasonNewStore = "new_store"
)

var (
	serverName = regexp.MustCompile(`^[A-Za-z0-9._-]{1,128}$`)
	opaqueText = regexp.MustCompile(`^[!-~]{1,256}$`)
	notInWord  = regexp.MustCompile(`[^A-Za-z0-9._+()-]`)
)

// Report is what a DNS server says of itself in a poll. The zero Report is that of a reader that is no server.
type Report struct {
	Server string
	// Domains is the domains of the zones that the server holds, with commas between.
	Domains  string
	Position string
	// Follows is the position of the last mark that the server has checked its store against.
	Follows string
	Stamp   time.Time
	Health  *feed.Health
	Sizes   []feed.Size
	Status
}

// Status is the part of a report that is stored whenever it changes.
type Status struct {
	Release string `json:"release,omitempty"`
	Store   string `json:"store,omitempty"`
	// HeldBack is why the server holds back, and is empty if it serves.
	HeldBack       string `json:"held_back,omitempty"`
	RevivedKeys    Sample `json:"revived_keys,omitzero"`
	ContestedZones Sample `json:"contested_zones,omitzero"`
	OrphanZones    Sample `json:"orphan_zones,omitzero"`

	Signing signing.Tags `json:"dnssec,omitzero"`
}

// Sample is the first few of Count absolute names.
type Sample struct {
	Names []string `json:"names,omitempty"`
	Count int      `json:"count"`
}

// ParseReport reads a report from the fields of a poll. It cuts or ignores what is odd and never fails, because the
// page that the server asks for may revoke a key.
func ParseReport(field func(name string) string) Report {
	if !serverName.MatchString(field("server")) {
		return Report{}
	}
	health := parseHealth(field("health"))
	return Report{
		Server:   field("server"),
		Domains:  field("domains"),
		Position: parseOpaque(field("position")),
		Follows:  parseOpaque(field("follows")),
		Stamp:    parseStamp(field("stamp")),
		Health:   health,
		Sizes:    feed.ParseSizes(field("sizes")),
		Status: Status{
			Release:        parseWord(field("release")),
			Store:          parseOpaque(field("store")),
			HeldBack:       parseWord(field("held_back")),
			RevivedKeys:    parseSample(field("revived_keys"), field("revived_key_count")),
			ContestedZones: parseSample(field("contested_zones"), field("contested_zone_count")),
			OrphanZones:    parseSample(field("orphan_zones"), field("orphan_zone_count")),
			Signing:        parseSigning(field("dnssec_ready"), field("dnssec_in_use"), health),
		},
	}
}

// parseOpaque ignores an odd value instead of cutting it, because a part of an identity could pass for another.
func parseOpaque(text string) string {
	if !opaqueText.MatchString(text) {
		return ""
	}
	return text
}

func parseWord(text string) string {
	return notInWord.ReplaceAllString(text[:min(len(text), maxWord)], "_")
}

// parseStamp takes only the form in which the engine sends a stamp, which is in UTC.
func parseStamp(text string) time.Time {
	stamp, err := time.Parse("2006-01-02T15:04:05.999999999Z", text)
	if err != nil {
		return time.Time{}
	}
	return stamp
}

func parseSample(list, count string) Sample {
	var sample Sample
	for item := range strings.SplitSeq(list, ",") {
		if len(sample.Names) == maxNames {
			break
		}
		// The name of every zone is also good as the name of a key.
		name, err := site.ParseKeyName(item)
		if err == nil {
			sample.Names = append(sample.Names, name)
		}
	}
	slices.Sort(sample.Names)
	sample.Names = slices.Compact(sample.Names)

	reported, err := strconv.ParseInt(count, 10, 32)
	if err != nil {
		reported = 0
	}
	sample.Count = max(int(reported), len(sample.Names))
	return sample
}

// isOfSite reports whether the server holds a zone of a domain, which is absolute, or holds no zones at all.
func (r Report) isOfSite(domain string) bool {
	if r.Domains == "" {
		return true
	}
	for item := range strings.SplitSeq(r.Domains, ",") {
		name, err := site.ParseKeyName(item)
		if err == nil && name == domain {
			return true
		}
	}
	return false
}
