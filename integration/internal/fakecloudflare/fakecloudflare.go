// Package fakecloudflare stands for Cloudflare's API, which cannot run in a test. It has the three calls that tenantctl makes.
//
// Fields, bounds and the order within a batch are those of Cloudflare's OpenAPI schema. The schema has no error codes: those here are
// the ones that users of the API report. The fake is stricter than the service, since it refuses what it does not know.
package fakecloudflare

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// The credentials that the fake takes.
const (
	Token = "fake-cloudflare-token-0123456789abcdefgh"
	Key   = "0123456789abcdef0123456789abcdef01234"
	Email = "operator@example.com"
)

const (
	// BasePath is where the API lies on its host.
	BasePath = "/client/v4"
	// PageSize is the most records that a page has, whatever is asked for.
	PageSize = 100

	rateLimit, rateWindow = 1200, 5 * time.Minute
)

// Server is the API. It is safe for concurrent use, and its zero value has no zones.
type Server struct {
	mu       sync.Mutex
	zones    []*zone
	lastID   int
	requests []time.Time
	// withheld is how many records each listing lacks, and beforeBatch runs once.
	withheld    int
	beforeBatch func()
}

type zone struct {
	ID          string   `json:"id"`
	Name        string   `json:"name"`
	Status      string   `json:"status"`
	Account     account  `json:"account"`
	NameServers []string `json:"name_servers"`
	records     []Record
}

type account struct {
	Name string `json:"name"`
}

// apiError is one of the errors of a reply, with the reply's status.
type apiError struct {
	status  int
	Code    int    `json:"code"`
	Message string `json:"message"`
}

func (e *apiError) Error() string { return e.Message }

func invalid(code int, format string, args ...any) *apiError {
	return &apiError{http.StatusBadRequest, code, fmt.Sprintf(format, args...)}
}

type envelope[T any] struct {
	Success    bool        `json:"success"`
	Errors     []*apiError `json:"errors"`
	Result     T           `json:"result"`
	ResultInfo resultInfo  `json:"result_info,omitzero"`
}

type resultInfo struct {
	Page       int `json:"page"`
	PerPage    int `json:"per_page"`
	Count      int `json:"count"`
	TotalCount int `json:"total_count"`
	TotalPages int `json:"total_pages"`
}

// AddZone makes an empty zone in an account of its own, and returns its ID.
func (s *Server) AddZone(name string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	z := &zone{
		ID: s.newID(), Name: strings.TrimSuffix(name, "."), Status: "active", Account: account{fmt.Sprint("Account ", len(s.zones)+1)},
		NameServers: []string{"ada.ns.cloudflare.test", "bob.ns.cloudflare.test"},
	}
	s.zones = append(s.zones, z)
	return z.ID
}

// Records returns a zone's records.
func (s *Server) Records(zoneID string) []Record {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.zone(zoneID).records)
}

// Edit replaces a zone's records without any check, as Cloudflare's own products and older versions of the API could.
// A record with no ID gets one.
func (s *Server) Edit(zoneID string, edit func([]Record) []Record) {
	s.mu.Lock()
	defer s.mu.Unlock()
	z := s.zone(zoneID)
	z.records = edit(z.records)
	for i := range z.records {
		z.records[i].ID = cmp.Or(z.records[i].ID, s.newID())
	}
}

// Withhold makes each listing of records end early by that many, while its total still counts them.
func (s *Server) Withhold(count int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.withheld = count
}

// BeforeNextBatch runs another writer just before the next batch is carried out.
func (s *Server) BeforeNextBatch(write func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.beforeBatch = write
}

func (s *Server) newID() string {
	s.lastID++
	return fmt.Sprintf("cf%030x", s.lastID)
}

func (s *Server) zone(id string) *zone {
	at := slices.IndexFunc(s.zones, func(z *zone) bool { return z.ID == id })
	if at < 0 {
		return nil
	}
	return s.zones[at]
}

// Throttle answers as Cloudflare does a client that is past its rate limit.
func Throttle(w http.ResponseWriter, wait time.Duration) {
	w.Header().Set("Retry-After", strconv.Itoa(int(wait.Seconds())))
	fail(w, &apiError{http.StatusTooManyRequests, 971, "Too many requests"})
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests = slices.DeleteFunc(append(s.requests, time.Now()), func(t time.Time) bool { return time.Since(t) > rateWindow })
	if len(s.requests) > rateLimit {
		Throttle(w, rateWindow)
		return
	}
	hasKey := r.Header.Get("X-Auth-Key") == Key && r.Header.Get("X-Auth-Email") == Email
	if !hasKey && r.Header.Get("Authorization") != "Bearer "+Token {
		fail(w, &apiError{http.StatusForbidden, 10000, "Authentication error"})
		return
	}

	id, call, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, BasePath+"/zones/"), "/")
	z := s.zone(id)
	switch {
	case r.Method == http.MethodGet && r.URL.Path == BasePath+"/zones":
		servePage(w, r, s.zones, len(s.zones), paging{least: 5, usual: 20, most: 50})
	case z != nil && r.Method == http.MethodGet && call == "dns_records":
		sorted := slices.SortedStableFunc(slices.Values(z.records), func(a, b Record) int { return cmp.Compare(a.Type, b.Type) })
		servePage(w, r, sorted[:max(0, len(sorted)-s.withheld)], len(sorted), paging{least: 1, usual: 100, most: 5_000_000})
	case z != nil && r.Method == http.MethodPost && call == "dns_records/batch":
		s.runOtherWriter()
		s.serveBatch(w, r, z)
	default:
		fail(w, &apiError{http.StatusNotFound, 7003, "No such route or object"})
	}
}

// runOtherWriter lets go of the lock meanwhile, since the writer calls Edit.
func (s *Server) runOtherWriter() {
	write := s.beforeBatch
	s.beforeBatch = nil
	if write != nil {
		s.mu.Unlock()
		defer s.mu.Lock()
		write()
	}
}

// paging has the bounds and the default of per_page.
type paging struct{ least, usual, most int }

func servePage[T any](w http.ResponseWriter, r *http.Request, items []T, total int, bounds paging) {
	query := r.URL.Query()
	page, _ := strconv.Atoi(cmp.Or(query.Get("page"), "1")) // What is no number is out of bounds.
	perPage, _ := strconv.Atoi(cmp.Or(query.Get("per_page"), strconv.Itoa(bounds.usual)))
	query.Del("page")
	query.Del("per_page")
	if page < 1 || perPage < bounds.least || perPage > bounds.most || len(query) > 0 {
		fail(w, invalid(1001, "The query %q is not valid", r.URL.RawQuery))
		return
	}
	perPage = min(perPage, PageSize)
	part := append([]T{}, items[min((page-1)*perPage, len(items)):min(page*perPage, len(items))]...)
	succeed(w, part, resultInfo{page, perPage, len(part), total, (total + perPage - 1) / perPage})
}

func succeed[T any](w http.ResponseWriter, result T, info resultInfo) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(envelope[T]{Success: true, Errors: []*apiError{}, Result: result, ResultInfo: info})
}

func fail(w http.ResponseWriter, e *apiError) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(e.status)
	_ = json.NewEncoder(w).Encode(envelope[*struct{}]{Errors: []*apiError{e}})
}
