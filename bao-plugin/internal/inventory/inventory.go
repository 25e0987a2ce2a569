// Package inventory stores every certificate before it is returned, and finds the one that answers a repeated request.
//
// A new certificate costs one write and no read. That is possible because a record's name holds all that an index
// would: one listing of a tenant's folder, on its first request, says which certificates it has, for which requests,
// and when they end.
package inventory

import (
	"context"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/profile"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/store"
)

// Prefix is where the records are, as <tenant ID>/<serial>.<issued, in ns>.<not after, in s>.<names>.<request>. The
// last two are the parts of the request's fingerprint.
const Prefix = "certs/"

type record struct {
	Certificate []byte `json:"certificate"`
	Issuer      string `json:"issuer"`
}

// Inventory is safe for concurrent use.
type Inventory struct {
	storage store.Storage
	now     func() time.Time

	// A request's turn is held from looking for a certificate to storing a new one, so that equal requests that arrive
	// together get the same. Requests share turns by fingerprint.
	turns [256]sync.Mutex

	mu      sync.Mutex
	folders map[string]*folder // By prefix.
}

// folder is what is known of one tenant's records.
type folder struct {
	mu     sync.Mutex
	listed bool
	newest map[string]entry // By request.
}

// entry is a record's name, and the parts of it that find a certificate to reuse.
type entry struct {
	name     string
	request  string
	issuedAt int64
	notAfter int64
}

// New returns the inventory in a storage.
func New(storage store.Storage, now func() time.Time) *Inventory {
	return &Inventory{storage: storage, now: now, folders: map[string]*folder{}}
}

// Invalidate forgets what is known of the folder that holds a key.
func (v *Inventory) Invalidate(key string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	delete(v.folders, key[:strings.LastIndex(key, "/")+1])
}

// Obtain returns the stored certificate that answers a request, or else issues and stores one. It is the only path to
// a signature.
func (v *Inventory) Obtain(ctx context.Context, request *profile.Request) (cert *profile.Certificate, reused bool, err error) {
	fingerprint := request.Fingerprint()
	prefix := Prefix + request.Tenant().String() + "/"
	if request.Reusable() {
		turn := &v.turns[fingerprint.Request[0]]
		turn.Lock()
		defer turn.Unlock()
		if cert, err := v.find(ctx, prefix, request, fingerprint); cert != nil || err != nil {
			return cert, cert != nil, err
		}
	}
	if cert, err = request.Issue(v.now()); err != nil {
		return nil, false, err
	}
	name := fmt.Sprintf("%x.%d.%d.%x.%x", cert.X509.SerialNumber, cert.IssuedAt.UnixNano(), cert.X509.NotAfter.Unix(), fingerprint.Names, fingerprint.Request)
	if err := store.Put(ctx, v.storage, prefix+name, &record{Certificate: cert.X509.Raw, Issuer: request.Issuer().ID}); err != nil {
		v.Invalidate(prefix) // The record may be there all the same.
		return nil, false, err
	}
	f := v.folder(prefix)
	f.mu.Lock()
	defer f.mu.Unlock()
	return cert, false, f.add(name, cert.IssuedAt)
}

func (v *Inventory) find(ctx context.Context, prefix string, request *profile.Request, fingerprint profile.Fingerprint) (*profile.Certificate, error) {
	newest, found, err := v.newest(ctx, prefix, hex.EncodeToString(fingerprint.Request[:]))
	if !found {
		return nil, err
	}
	stored, err := store.Get[record](ctx, v.storage, prefix+newest.name)
	if stored == nil {
		return nil, err
	}
	return request.Reuse(stored.Certificate, time.Unix(0, newest.issuedAt), v.now())
}

func (v *Inventory) newest(ctx context.Context, prefix, request string) (entry, bool, error) {
	f := v.folder(prefix)
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.listed {
		names, err := v.storage.List(ctx, prefix)
		if err != nil {
			return entry{}, false, fmt.Errorf("listing %s in storage: %w", prefix, err)
		}
		now := v.now()
		for _, name := range names {
			if err := f.add(name, now); err != nil {
				return entry{}, false, err
			}
		}
		f.listed = true
	}
	newest, found := f.newest[request]
	return newest, found, nil
}

func (v *Inventory) folder(prefix string) *folder {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.folders[prefix] == nil {
		v.folders[prefix] = &folder{newest: map[string]entry{}}
	}
	return v.folders[prefix]
}

// add needs f.mu. The order of additions does not matter.
func (f *folder) add(name string, now time.Time) error {
	e, ok := parseName(name)
	if !ok {
		return fmt.Errorf("the stored certificate %q is named in a way that this release does not know: run the newer plugin that wrote it", name)
	}
	if e.notAfter > now.Unix() && e.issuedAt >= f.newest[e.request].issuedAt {
		f.newest[e.request] = e
	}
	return nil
}

func parseName(name string) (entry, bool) {
	parts := strings.Split(name, ".")
	if len(parts) != 5 {
		return entry{}, false
	}
	issuedAt, issuedErr := strconv.ParseInt(parts[1], 10, 64)
	notAfter, notAfterErr := strconv.ParseInt(parts[2], 10, 64)
	return entry{name, parts[4], issuedAt, notAfter}, issuedErr == nil && notAfterErr == nil
}
