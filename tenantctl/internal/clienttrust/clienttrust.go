// Package clienttrust keeps directories supplied with the site's client CA and its CRL, for servers that check their clients.
// It needs no login. In a session's dry run it reads the same, and writes nothing.
package clienttrust

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/internal/pemtext"
	"github.com/tenantzone/tenantzone/tenantctl/internal/certdir"
	"github.com/tenantzone/tenantzone/tenantctl/internal/certstore"
	"github.com/tenantzone/tenantzone/tenantctl/internal/session"
)

// Spec is what a directory should hold.
type Spec struct {
	Dir  string
	Exec string // The shell command to run after the files change.
	// OnlyCurrent drops the client CAs that signed before the present one.
	OnlyCurrent bool
}

// Action is what happened to a directory.
type Action string

// The actions. Scripts read them in the JSON output.
const (
	Unchanged Action = "unchanged"
	Updated   Action = "updated"
	Forgotten Action = "forgotten" // The directory was removed, and is no longer kept.
	Failed    Action = "failed"
)

// Result is what happened to a directory, and what it holds now.
type Result struct {
	Action    Action `json:"action"`
	Directory string `json:"directory"`
	// CAs is how many it trusts, and CRLUntil when the first of their CRLs runs out.
	CAs      int       `json:"ca_count,omitempty"`
	CRLUntil time.Time `json:"crl_until,omitzero"`
	Reloaded bool      `json:"reloaded"`
	Notes    []string  `json:"notes,omitempty"`
	Error    string    `json:"error,omitempty"`
}

// Changed reports whether anything was written or reloaded.
func (r Result) Changed() bool { return r.Reloaded || r.Action == Updated || r.Action == Forgotten }

// keeper is one operation.
type keeper struct {
	session *session.Session
	store   *certstore.Store
}

func open(s *session.Session) (keeper, error) {
	store, err := certstore.Open(s.Settings.StateDir)
	if err != nil {
		return keeper{}, err
	}
	store.DryRun = s.DryRun
	return keeper{s, store}, nil
}

// Install brings a directory in line with a spec, and records it for RefreshAll. If only the command fails, there is a result too.
func Install(ctx context.Context, s *session.Session, spec Spec) (Result, error) {
	dir, err := certdir.Resolve(spec.Dir)
	if err != nil {
		return Result{}, err
	}
	k, err := open(s)
	if err != nil {
		return Result{}, err
	}
	old, unlock, err := k.store.LockTrust(ctx, dir)
	if err != nil {
		return Result{}, err
	}
	defer unlock()
	old = cmp.Or(old, &certstore.Trust{})
	next := *old
	next.Directory = dir
	next.Exec = spec.Exec
	next.Authority = certstore.Authority{
		Kind: certstore.KindEngine, Address: s.Settings.Origin(), Namespace: s.Settings.Namespace, Mount: s.Settings.Mount,
	}
	if spec.OnlyCurrent {
		next.CAs = ""
	}
	result, err := k.update(ctx, *old, next)
	if old.Exec != "" && next.Exec == "" {
		result.Notes = append(result.Notes, fmt.Sprintf("%q no longer runs after a change: give --exec again to keep it", old.Exec))
	}
	return result, err
}

// RefreshAll updates each directory that Install has recorded, and goes on past a failure.
func RefreshAll(ctx context.Context, s *session.Session) ([]Result, error) {
	k, err := open(s)
	if err != nil {
		return nil, err
	}
	trusts, failures := k.store.Trusts()
	var results []Result
	for _, trust := range trusts {
		result, err := k.refresh(ctx, trust.Directory)
		if err != nil {
			result.Action = cmp.Or(result.Action, Failed)
			result.Error = err.Error()
			failures = append(failures, fmt.Errorf("%s: %w", trust.Directory, err))
		}
		result.Directory = trust.Directory
		results = append(results, result)
	}
	return results, errors.Join(failures...)
}

// refresh reads the record again under its lock, since another run may have changed it.
func (k keeper) refresh(ctx context.Context, dir string) (Result, error) {
	trust, unlock, err := k.store.LockTrust(ctx, dir)
	if err != nil {
		return Result{}, err
	}
	defer unlock()
	_, err = os.Stat(dir)
	switch {
	case trust == nil:
		return Result{Action: Unchanged}, nil
	case errors.Is(err, fs.ErrNotExist):
		return Result{Action: Forgotten}, k.store.DeleteTrust(dir)
	case trust.Authority.Address != k.session.Settings.Origin():
		return Result{}, fault.Attention("its client CA is from %s: set BAO_ADDR to that, or run tenantctl cert trust again from here",
			trust.Authority.Address)
	}
	return k.update(ctx, *trust, *trust)
}

// update saves the record before the files. If it is stopped anywhere, a repeat finds that the command has yet to run.
func (k keeper) update(ctx context.Context, old, next certstore.Trust) (Result, error) {
	published, err := k.fetch(ctx, next)
	if err != nil {
		return Result{}, err
	}
	next.CAs = published.CAText()
	if next.CAs != old.CAs {
		next.Anchor, err = newAnchor(published.CAs)
		if err != nil {
			return Result{}, err
		}
	}
	outdated, err := render(published, next.Anchor).outdated(next.Directory, old.Directory != "")
	if err != nil {
		return Result{}, err
	}
	next.ReloadOwed = next.Exec != "" && (old.ReloadOwed || len(outdated) > 0)

	result := Result{Action: Unchanged, Directory: next.Directory, CAs: len(published.CAs), CRLUntil: firstToEnd(published.CRLs)}
	if next != old || len(outdated) > 0 {
		result.Action = Updated
		if err := k.save(&next, outdated); err != nil {
			return Result{}, err
		}
	}
	if next.ReloadOwed {
		err = k.reload(ctx, &next)
		result.Reloaded = err == nil
	}
	return result, err
}

func (k keeper) fetch(ctx context.Context, trust certstore.Trust) (Published, error) {
	with := k.session.Settings
	with.Namespace = trust.Authority.Namespace
	with.Mount = trust.Authority.Mount
	s := k.session.With(with)
	defer s.Close()
	client, err := s.Client()
	if err != nil {
		return Published{}, err
	}
	earlier, _ := pemtext.Certificates(trust.CAs) // A new record has none.
	return Fetch(ctx, client, earlier)
}

func (k keeper) save(trust *certstore.Trust, outdated files) error {
	if k.session.DryRun {
		return nil
	}
	// The directory comes first, since a record without one is forgotten.
	if err := certdir.Make(trust.Directory); err != nil {
		return err
	}
	if err := k.store.PutTrust(trust); err != nil {
		return err
	}
	return outdated.write(trust.Directory)
}

func (k keeper) reload(ctx context.Context, trust *certstore.Trust) error {
	output, err := k.store.ReloadTrust(ctx, trust)
	for line := range strings.Lines(output) {
		k.session.Progressf("%s", strings.TrimRight(line, "\r\n"))
	}
	if err != nil {
		return fmt.Errorf("the files are installed, but the command %q failed (%w): the next renewal runs it again", trust.Exec, err)
	}
	return nil
}
