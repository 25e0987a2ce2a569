package reconcile

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tenantzone/tenantzone/tenantctl/internal/fault"
	"github.com/tenantzone/tenantzone/tenantctl/internal/statefile"
)

const (
	progressStep = 25
	claimsFile   = ".tenantctl-sync.json"
	// recheck is how long a run that goes on trusts a certificate that it has seen.
	recheck = time.Hour
)

// Issuer keeps one certificate in a directory. An action is empty if nothing changed.
type Issuer interface {
	Occupied(dir string) (bool, error)
	Ensure(ctx context.Context, name, dir string, newKey bool) (action string, err error)
	Revoke(ctx context.Context, name, dir string) (action string, err error)
}

// Certificates gives each host that a reconciler holds a directory in Dir.
type Certificates struct {
	Issuer Issuer
	Owner  string
	Dir    string
	DryRun bool
	// Progress hears now and then how many have changed in a round.
	Progress func(changed int)

	checked map[string]time.Time
}

// CertificateChange is what happened to one host's certificate.
type CertificateChange struct {
	Action    string `json:"action"`
	Name      string `json:"name"`
	Directory string `json:"directory"`
}

// claim says whose a directory is. It is saved before the certificate is asked
// for, and goes after the revocation.
type claim struct {
	Owner string `json:"owner"`
	Name  string `json:"name"`
	ID    string `json:"id,omitempty"`
}

// isOfAnother needs both IDs: a machine that cannot be read just now has none.
func (c claim) isOfAnother(id string) bool { return c.ID != "" && id != "" && c.ID != id }

type certificateRound struct {
	*Certificates
	claims   map[string]claim // by the directory's name
	changes  []CertificateChange
	failures []Failure
}

// Follow revokes the certificates of hosts that a round found gone, and gets those of
// the hosts that it holds. Directories are named relative to zone.
func (c *Certificates) Follow(ctx context.Context, done Result, zone string) (_ []CertificateChange, _ []Failure, err error) {
	r := &certificateRound{Certificates: c}
	if c.checked == nil {
		c.checked = map[string]time.Time{}
	}
	if !c.DryRun {
		if err := os.MkdirAll(c.Dir, 0o755); err != nil {
			return nil, nil, err
		}
		unlock, err := statefile.Lock(ctx, c.claimsPath())
		if err != nil {
			return nil, nil, err
		}
		defer unlock()
	}
	if r.claims, err = statefile.Load[map[string]claim](c.claimsPath()); err != nil {
		return nil, nil, err
	} else if r.claims == nil {
		r.claims = map[string]claim{}
	}
	err = r.follow(ctx, done, zone)
	return r.changes, r.failures, err
}

func (c *Certificates) claimsPath() string { return filepath.Join(c.Dir, claimsFile) }

func (r *certificateRound) follow(ctx context.Context, done Result, zone string) error {
	for _, folder := range slices.Sorted(maps.Keys(r.claims)) {
		old := r.claims[folder]
		h, listed := done.Listed[old.Name]
		if old.Owner == r.Owner && done.Certain(old.Name) && (!listed || old.isOfAnother(h.ID)) {
			if err := r.carryOn(ctx, old.Name, r.revoke(ctx, folder, old.Name)); err != nil {
				return err
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(done.Listed)) {
		if h := done.Listed[name]; done.Held[name] && !h.NoCertificate && time.Since(r.checked[name]) > recheck {
			folder := strings.TrimSuffix(strings.TrimSuffix(name, "."+zone), ".")
			if err := r.carryOn(ctx, name, r.ensure(ctx, folder, claim{r.Owner, name, h.ID})); err != nil {
				return err
			}
		}
	}
	return nil
}

// carryOn notes a host's failure, and returns one that the next host would meet too.
func (r *certificateRound) carryOn(ctx context.Context, name string, err error) error {
	if err == nil || ctx.Err() != nil || fault.Is(err, fault.KindUnavailable) {
		return err
	}
	r.failures = append(r.failures, Failure{name, err})
	return nil
}

func (r *certificateRound) revoke(ctx context.Context, folder, name string) error {
	if !filepath.IsLocal(folder) {
		return &fs.PathError{Op: "read", Path: r.claimsPath(), Err: errors.New("it names a directory elsewhere: restore the file")}
	}
	delete(r.checked, name)
	action, err := r.Issuer.Revoke(ctx, name, filepath.Join(r.Dir, folder))
	if r.record(action, name, folder); err != nil {
		return err
	}
	delete(r.claims, folder)
	return r.save()
}

func (r *certificateRound) ensure(ctx context.Context, folder string, ours claim) error {
	dir := filepath.Join(r.Dir, folder)
	old, claimed := r.claims[folder]
	if claimed && (old.Owner != ours.Owner || old.Name != ours.Name || old.isOfAnother(ours.ID)) {
		return fault.Attention("%s still has the certificate that %s got for another host: let it revoke that, or use another directory", dir, old.Owner)
	}
	if !claimed {
		if occupied, err := r.Issuer.Occupied(dir); err != nil {
			return err
		} else if occupied && !r.revoked(dir) {
			return fault.Attention("%s has a certificate that no reconciler made: revoke it with tenantctl cert revoke, or use another directory", dir)
		}
	}
	if old != ours && old.ID == "" { // the claim is new, or the machine's ID has become known
		r.claims[folder] = ours
		if err := r.save(); err != nil {
			return err
		}
	}
	action, err := r.Issuer.Ensure(ctx, ours.Name, dir, !claimed)
	if r.record(action, ours.Name, folder); err == nil && !r.DryRun {
		r.checked[ours.Name] = time.Now()
	}
	return err
}

// revoked is for a dry run, where the directory does not show it.
func (r *certificateRound) revoked(dir string) bool {
	return slices.ContainsFunc(r.changes, func(c CertificateChange) bool { return c.Directory == dir })
}

func (r *certificateRound) record(action, name, folder string) {
	if action == "" {
		return
	}
	r.changes = append(r.changes, CertificateChange{action, name, filepath.Join(r.Dir, folder)})
	if len(r.changes)%progressStep == 0 {
		r.Progress(len(r.changes))
	}
}

func (r *certificateRound) save() error {
	if r.DryRun {
		return nil
	}
	return statefile.Save(r.claimsPath(), r.claims)
}
