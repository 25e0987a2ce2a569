package certificates

import (
	"context"
	"crypto/x509"
	"hash/maphash"
	"slices"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
)

var nameSeed = maphash.MakeSeed()

// contents is what memory keeps of a certificate's names, so that a search by zone or by name reads only the certificates
// that it finds. It is noted when a certificate is signed. One from an earlier run is read by the first search.
type contents struct {
	footprint site.Footprint
	// names holds a hash of each DNS name or URI, which is far smaller than the name can be.
	names []uint64
}

func (c *contents) mayHold(name string) bool {
	return slices.Contains(c.names, maphash.String(nameSeed, name))
}

// noteContents notes nothing of a certificate that is outside its tenant's footprint, so every search reads that one.
func (e *entry) noteContents(leaf *x509.Certificate, tenant site.Footprint) {
	used, inside := tenant.UsedBy(leaf)
	if !inside {
		return
	}
	names := site.NamesOf(leaf)
	c := &contents{footprint: used, names: make([]uint64, len(names))}
	for i, name := range names {
		c.names[i] = maphash.String(nameSeed, name)
	}
	e.contents.Store(c)
}

// search returns the valid certificates that match. It reads those whose contents are unknown, or pass mayMatch.
func (f *folder) search(
	ctx context.Context, tenant site.Tenant, mayMatch func(*contents) bool, match func(*x509.Certificate) bool,
) ([]*entry, error) {
	var candidates []*entry
	err := f.view(ctx, func(s *snapshot) {
		candidates = s.valid(func(e *entry) bool {
			c := e.contents.Load()
			return c == nil || mayMatch(c)
		})
	})
	if err != nil {
		return nil, err
	}
	footprint := tenant.Footprint()
	var found []*entry
	err = f.read(ctx, candidates, func(i int, leaf *x509.Certificate) {
		candidates[i].noteContents(leaf, footprint)
		if match(leaf) {
			found = append(found, candidates[i])
		}
	})
	return found, err
}
