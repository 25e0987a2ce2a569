package login

import (
	"crypto/rand"
	"crypto/sha256"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/tenantzone/tenantzone/tenantctl/internal/console/web"
)

const (
	maxVisits          = 2000
	maxVisitsPerPerson = 10
	maxIdle            = time.Hour
	maxAge             = 12 * time.Hour
)

var errFull = &web.Problem{
	Status: http.StatusTooManyRequests, Title: "The console is full", Text: "Too many people are logged in. Try again later.",
}

// Visits is all who are logged in. It is in memory only, so a restart logs everyone out.
type Visits struct {
	// secure says that browsers reach the console by HTTPS.
	secure bool

	mu sync.Mutex
	// byCookie is keyed by a hash, so that the time of a lookup tells nothing of a cookie.
	byCookie map[[sha256.Size]byte]*entry
}

type entry struct {
	visit           *Visit
	person          string
	began, lastSeen time.Time
}

func (e *entry) isOver(now time.Time) bool {
	return now.Sub(e.lastSeen) > maxIdle || now.Sub(e.began) > maxAge
}

// NewVisits returns an empty set. secure says that browsers reach the console by HTTPS.
func NewVisits(secure bool) *Visits {
	return &Visits{secure: secure, byCookie: map[[sha256.Size]byte]*entry{}}
}

// cookie returns one that no script can read. With HTTPS, its prefix keeps a tenant's host under the same domain from setting it.
// It is Lax so that a link to a page works, which is safe since no GET changes anything.
func (s *Visits) cookie(name, value string) *http.Cookie {
	if s.secure {
		name = "__Host-" + name
	}
	cookie := &http.Cookie{Name: name, Value: value, Path: "/", HttpOnly: true, Secure: s.secure, SameSite: http.SameSiteLaxMode}
	if value == "" {
		cookie.MaxAge = -1
	}
	return cookie
}

func (s *Visits) readCookie(r *http.Request, name string) string {
	cookie, err := r.Cookie(s.cookie(name, "").Name)
	if err != nil {
		return ""
	}
	return cookie.Value
}

const visitCookie = "tenantzone"

// Find returns the visit of a request's cookie, or nil.
func (s *Visits) Find(r *http.Request) *Visit {
	return s.find(s.readCookie(r, visitCookie), time.Now())
}

func (s *Visits) find(cookie string, now time.Time) *Visit {
	s.mu.Lock()
	defer s.mu.Unlock()
	e := s.byCookie[sha256.Sum256([]byte(cookie))]
	if e == nil || e.isOver(now) {
		return nil
	}
	e.lastSeen = now
	return e.visit
}

// begin gives a browser a new visit in place of any that it has.
func (s *Visits) begin(r *web.Request, visit *Visit, person string) error {
	if earlier := s.Find(r.HTTP); earlier != nil {
		s.endWhere(func(e *entry) bool { return e.visit == earlier })
	}
	cookie, err := s.add(visit, person, time.Now())
	if err != nil {
		return err
	}
	http.SetCookie(r.Writer, s.cookie(visitCookie, cookie))
	return nil
}

// add returns the cookie of a new visit. A person who has too many loses the least used, so nobody can push another out.
func (s *Visits) add(visit *Visit, person string, now time.Time) (string, error) {
	s.mu.Lock()
	var own []*entry
	for _, e := range s.byCookie {
		if e.person == person {
			own = append(own, e)
		}
	}
	var surplus []*entry
	if len(own) >= maxVisitsPerPerson {
		slices.SortFunc(own, func(a, b *entry) int { return b.lastSeen.Compare(a.lastSeen) })
		surplus = own[maxVisitsPerPerson-1:]
	}
	if len(s.byCookie)-len(surplus) >= maxVisits {
		s.mu.Unlock()
		return "", errFull
	}
	cookie := rand.Text()
	s.byCookie[sha256.Sum256([]byte(cookie))] = &entry{visit, person, now, now}
	s.mu.Unlock()

	s.endWhere(func(e *entry) bool { return slices.Contains(surplus, e) })
	return cookie, nil
}

// End logs a browser out.
func (s *Visits) End(w http.ResponseWriter, visit *Visit) {
	s.endWhere(func(e *entry) bool { return e.visit == visit })
	http.SetCookie(w, s.cookie(visitCookie, ""))
}

// Sweep ends the visits whose time is over.
func (s *Visits) Sweep(now time.Time) { s.endWhere(func(e *entry) bool { return e.isOver(now) }) }

// Close ends every visit.
func (s *Visits) Close() { s.endWhere(func(*entry) bool { return true }) }

func (s *Visits) endWhere(matches func(*entry) bool) {
	var ending sync.WaitGroup
	s.mu.Lock()
	for key, e := range s.byCookie {
		if matches(e) {
			delete(s.byCookie, key)
			ending.Go(e.visit.end)
		}
	}
	s.mu.Unlock()
	ending.Wait()
}
