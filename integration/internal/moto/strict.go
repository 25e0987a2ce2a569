package moto

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/time/rate"
)

var setsPath = regexp.MustCompile(`^` + zonesPath + `/(\w+)/rrset/?$`)

// IsAboutSets reports a request that lists or changes a zone's sets.
func IsAboutSets(r *http.Request) bool { return setsPath.MatchString(r.URL.Path) }

// Refuse writes an error as Route 53 does.
func Refuse(w http.ResponseWriter, status int, code, message string) {
	w.WriteHeader(status)
	_ = xml.NewEncoder(w).Encode(struct {
		XMLName xml.Name `xml:"ErrorResponse"`
		Code    string   `xml:"Error>Code"`
		Message string   `xml:"Error>Message"`
	}{Code: code, Message: message})
}

// Throttle answers a client that is past the rate limit.
func Throttle(w http.ResponseWriter, _ *http.Request) {
	Refuse(w, http.StatusBadRequest, "Throttling", "Rate exceeded")
}

// ServeHTTP allows only the three actions of the guide's IAM policy.
func (a *Account) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.paces[r.RemoteAddr] == nil {
		a.paces[r.RemoteAddr] = rate.NewLimiter(5, 5)
	}
	if !a.paces[r.RemoteAddr].Allow() {
		a.throttled++
		Throttle(w, r)
		return
	}
	var err error
	zone := setsPath.FindStringSubmatch(r.URL.Path)
	switch {
	case r.URL.Path == zonesPath && r.Method == http.MethodGet:
		query := r.URL.Query()
		query.Set("maxitems", strconv.Itoa(cmp.Or(a.pageSize, 100)))
		r.URL.RawQuery = query.Encode()
		a.Bare.ServeHTTP(w, r)
	case zone != nil && r.Method == http.MethodGet:
		err = a.servePage(w, zone[1], r.URL.Query())
	case zone != nil && r.Method == http.MethodPost:
		err = a.serveChange(w, r, zone[1])
	default:
		Refuse(w, http.StatusForbidden, "AccessDenied", "no policy allows "+r.Method+" "+r.URL.Path)
	}
	if err != nil {
		Refuse(w, http.StatusBadRequest, "InvalidInput", err.Error())
	}
}

type setKey struct{ name, recordType, identifier string }

func (s Set) key() setKey { return setKey{s.Name, s.Type, s.SetIdentifier} }

// compare is the order of a listing, which goes by the name with its labels reversed.
func (k setKey) compare(other setKey) int {
	reversed := func(name string) []string {
		labels := strings.Split(name, ".")
		slices.Reverse(labels)
		return labels
	}
	return cmp.Or(slices.Compare(reversed(k.name), reversed(other.name)),
		cmp.Compare(k.recordType, other.recordType), cmp.Compare(k.identifier, other.identifier))
}

func (a *Account) servePage(w http.ResponseWriter, zoneID string, query url.Values) error {
	sets, err := a.read(zoneID)
	if err != nil {
		return err
	}
	start := setKey{query.Get("name"), query.Get("type"), query.Get("identifier")}
	sets = slices.DeleteFunc(slices.Clone(sets), func(s Set) bool { return s.key().compare(start) < 0 })
	slices.SortFunc(sets, func(a, b Set) int { return a.key().compare(b.key()) })
	page := setsPage{Sets: sets, MaxItems: cmp.Or(a.pageSize, 300)}
	if len(sets) > page.MaxItems {
		next := sets[page.MaxItems]
		page.Sets, page.IsTruncated = sets[:page.MaxItems], true
		page.NextRecordName, page.NextRecordType, page.NextRecordIdentifier = next.Name, next.Type, next.SetIdentifier
	}
	return xml.NewEncoder(w).Encode(page)
}

func (a *Account) serveChange(w http.ResponseWriter, r *http.Request, zoneID string) error {
	var request changeRequest
	err := xml.NewDecoder(r.Body).Decode(&request)
	if err != nil {
		return err
	}
	sets, err := a.read(zoneID)
	if err != nil {
		return err
	}
	changes, err := checkBatch(sets, request.Changes)
	if err != nil {
		Refuse(w, http.StatusBadRequest, "InvalidChangeBatch", "["+err.Error()+"]")
		return nil //nolint:nilerr // The client has been told.
	}
	reply, err := a.write(zoneID, changes)
	if err != nil {
		return err
	}
	_, _ = w.Write(reply)
	return nil
}

var nameCharacter = regexp.MustCompile(`\\[0-7]{3}|[^a-z0-9_.-]`)

// listedName is a name as the service stores it: in lower case, with a final dot, and with octal escapes.
func listedName(name string) string {
	name = strings.TrimSuffix(strings.ToLower(name), ".") + "."
	return nameCharacter.ReplaceAllStringFunc(name, func(found string) string {
		if len(found) > 1 {
			return found
		}
		return fmt.Sprintf(`\%03o`, found[0])
	})
}
