package syncer

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/internal/statefile"
	"github.com/tenantzone/tenantzone/tenantctl/internal/certificates"
	"github.com/tenantzone/tenantzone/tenantctl/internal/session"
)

const (
	progressStep = 25
	claimsFile   = ".tenantctl-sync.json"
	// recheckAfter is how long a watch trusts a certificate that it has checked.
	recheckAfter = time.Hour
)

// hostCertificates gives each host whose name we own a folder in dir.
type hostCertificates struct {
	owner, dir, exec string
	// checked says, by full name, when each certificate was last found in order.
	checked map[string]time.Time
}

// claim says whose a folder is. It is saved before the certificate is requested, and removed after the revocation, so
// that a run which is killed leaves no certificate that nobody would revoke.
type claim struct {
	Owner string `json:"owner"`
	Name  string `json:"name"`
	ID    string `json:"id,omitempty"`
}

// isOfAnotherMachine needs both IDs, because a machine that cannot be read just now has none.
func (c claim) isOfAnotherMachine(id string) bool { return c.ID != "" && id != "" && c.ID != id }

// certificateRound is the certificate half of one round.
type certificateRound struct {
	*hostCertificates
	session    *session.Session
	claimsPath string
	claims     map[string]claim // The key is the folder's name.
	result     *Result
}

// follow revokes the certificates of the hosts that the DNS half found gone, and gets those of the names that it owns.
func (c *hostCertificates) follow(ctx context.Context, s *session.Session, names *reconciler) error {
	r := &certificateRound{c, s, filepath.Join(c.dir, claimsFile), map[string]claim{}, names.result}
	if !s.DryRun {
		if err := os.MkdirAll(c.dir, 0o755); err != nil {
			return err
		}
		unlock, err := statefile.Lock(ctx, r.claimsPath)
		if err != nil {
			return err
		}
		defer unlock()
	}
	saved, err := statefile.Load[map[string]claim](r.claimsPath)
	if err != nil {
		return err
	}
	maps.Copy(r.claims, saved)

	for _, folder := range slices.Sorted(maps.Keys(saved)) {
		old := saved[folder]
		host, listed := names.listed[old.Name]
		gone := !listed || old.isOfAnotherMachine(host.ID)
		if old.Owner != c.owner || !gone || !names.isCertain(old.Name) {
			continue
		}
		err := r.revoke(ctx, folder, old.Name)
		if r.stopsRound(ctx, old.Name, err) {
			return err
		}
	}
	zone, _ := names.publisher.Name("@") // With no zone, the folders get full names.
	for _, name := range slices.Sorted(maps.Keys(names.listed)) {
		host := names.listed[name]
		if !names.owned[name] || host.NoCertificate || time.Since(c.checked[name]) <= recheckAfter {
			continue
		}
		folder := strings.TrimSuffix(strings.TrimSuffix(name, "."+zone), ".")
		err := r.request(ctx, folder, claim{c.owner, name, host.ID})
		if r.stopsRound(ctx, name, err) {
			return err
		}
	}
	return nil
}

// stopsRound reports whether the next host would meet the same error. Any other error is noted as this host's failure.
func (r *certificateRound) stopsRound(ctx context.Context, name string, err error) bool {
	if err == nil {
		return false
	}
	if ctx.Err() != nil || fault.Is(err, fault.KindUnavailable) {
		return true
	}
	r.result.Failures = append(r.result.Failures, Failure{name, err})
	return false
}

func (r *certificateRound) revoke(ctx context.Context, folder, name string) error {
	if !filepath.IsLocal(folder) {
		return fmt.Errorf("read %s: it names a directory elsewhere: restore the file", r.claimsPath)
	}
	delete(r.checked, name)
	dir := filepath.Join(r.dir, folder)
	done, err := certificates.RevokeHost(ctx, r.session, name, dir)
	if done.Changed() {
		r.record(certificates.Revoked, name, dir)
	}
	if err != nil {
		return err
	}
	delete(r.claims, folder)
	return r.saveClaims()
}

func (r *certificateRound) request(ctx context.Context, folder string, ours claim) error {
	dir := filepath.Join(r.dir, folder)
	old, claimed := r.claims[folder]
	if claimed && (old.Owner != ours.Owner || old.Name != ours.Name || old.isOfAnotherMachine(ours.ID)) {
		return fault.Attention("%s still has the certificate that %s got for another host: let it revoke that, or use another directory",
			dir, old.Owner)
	}
	if !claimed {
		if err := r.checkVacant(dir); err != nil {
			return err
		}
	}
	if old != ours && old.ID == "" { // The claim is new, or the machine's ID has become known.
		r.claims[folder] = ours
		if err := r.saveClaims(); err != nil {
			return err
		}
	}
	done, err := certificates.Request(ctx, r.session,
		certificates.Spec{Labels: []string{ours.Name}, Dir: dir, Exec: r.exec, NewKey: !claimed})
	if done.Changed() {
		r.record(done.Action, ours.Name, dir)
	}
	if err == nil && !r.session.DryRun {
		r.checked[ours.Name] = time.Now()
	}
	return err
}

func (r *certificateRound) checkVacant(dir string) error {
	// In a dry run, a directory does not show that this round has revoked its certificate.
	if slices.ContainsFunc(r.result.Certificates, func(c CertificateChange) bool { return c.Directory == dir }) {
		return nil
	}
	occupied, err := certificates.Occupied(r.session, dir)
	if err == nil && occupied {
		return fault.Attention(
			"%s has a certificate that no reconciler made: revoke it with tenantctl cert revoke, or use another directory",
			dir)
	}
	return err
}

func (r *certificateRound) record(action certificates.Action, name, dir string) {
	r.result.Certificates = append(r.result.Certificates, CertificateChange{string(action), name, dir})
	if done := len(r.result.Certificates); done%progressStep == 0 {
		r.session.Progressf("%d certificates done", done)
	}
}

func (r *certificateRound) saveClaims() error {
	if r.session.DryRun {
		return nil
	}
	return statefile.Save(r.claimsPath, r.claims)
}
