package backend

import (
	"cmp"
	"fmt"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/tenancy"
)

const (
	// An entity's name is kept for a short time, so that a run of requests costs one call to the host and not one each.
	keptNames, nameLifetime = 1024, 10 * time.Second
	maxRequesterName        = 128
)

// requesters says who is behind a request. It is safe for concurrent use.
type requesters struct {
	identities tenancy.Identities
	names      *lru.Cache[string, entityName]
}

type entityName struct {
	name   string
	readAt time.Time
}

func newRequesters(identities tenancy.Identities) requesters {
	names, _ := lru.New[string, entityName](keptNames) // It fails only for a size below 1.
	return requesters{identities, names}
}

func (r requesters) of(c *call) (site.Requester, error) {
	id := c.request.EntityID
	if id == "" {
		// Whoever makes a token chooses its display name, so the prefix keeps that from passing for an entity's.
		return site.Requester{Name: shortName("token:" + c.request.DisplayName)}, nil
	}
	known, found := r.names.Get(id)
	if !found || time.Since(known.readAt) > nameLifetime {
		name, err := r.identities.EntityName(id)
		if err != nil {
			return site.Requester{}, err
		}
		known = entityName{shortName(name), time.Now()}
		r.names.Add(id, known)
	}
	return site.Requester{EntityID: id, Name: known.name}, nil
}

func shortName(name string) string { return fmt.Sprintf("%.*s", maxRequesterName, name) }

// requesterName is the entity's ID where its name is not known.
func requesterName(by site.Requester) string { return cmp.Or(by.Name, by.EntityID) }
