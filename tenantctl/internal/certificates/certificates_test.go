package certificates

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/tenantctl/internal/certdir"
	"github.com/tenantzone/tenantzone/tenantctl/internal/certissuer"
	"github.com/tenantzone/tenantzone/tenantctl/internal/certstore"
	"github.com/tenantzone/tenantzone/tenantctl/internal/fault"
	"github.com/tenantzone/tenantzone/tenantctl/internal/keypair/keypairtest"
	"github.com/tenantzone/tenantzone/tenantctl/internal/session"
	"github.com/tenantzone/tenantzone/tenantctl/internal/settings"
)

// fakeCA stands in for an engine that signs anew each time.
type fakeCA struct {
	t       *testing.T
	signed  int
	current *certissuer.Signed
	revoked string
	refuse  []error // What the next calls of Sign return.
}

func (ca *fakeCA) RevocationReason(context.Context, certstore.Certificate) (string, error) {
	return ca.revoked, nil
}

func (*fakeCA) RefreshRenewAt(_ context.Context, cert certstore.Certificate) (certstore.Certificate, error) {
	return cert, nil
}

func (ca *fakeCA) Reusable(_ context.Context, app certissuer.Application) (*certissuer.Signed, error) {
	if c := ca.current; c != nil && app.Key.CertifiedBy(c.Pair.Leaf) && c.Pair.Holds(app.Request.Names, nil) {
		return c, nil
	}
	return nil, nil
}

func (ca *fakeCA) Sign(ctx context.Context, app certissuer.Application) (*certissuer.Signed, error) {
	if len(ca.refuse) > 0 {
		err := ca.refuse[0]
		ca.refuse = ca.refuse[1:]
		return nil, err
	}
	if same, _ := ca.Reusable(ctx, app); same != nil {
		return same, nil
	}
	ca.signed++
	pair := keypairtest.Certify(ca.t, app.Key, app.Request.Names...)
	end := time.Now().Add(3 * time.Hour).UTC().Truncate(time.Second)
	info := certstore.Certificate{Serial: pair.Serial(), Expiration: end, RenewAt: end.Add(-time.Hour)}
	ca.current = &certissuer.Signed{Pair: pair, Info: info}
	return ca.current, nil
}

// rig is one machine with one directory.
type rig struct {
	t          *testing.T
	ca         *fakeCA
	state, dir string
}

var fakeAuthority = certstore.Authority{Kind: certstore.KindEngine, Address: "https://bao.example.net", Mount: "tenant-pki"}

func newRig(t *testing.T) *rig {
	base, err := certdir.Resolve(t.TempDir())
	require.NoError(t, err)
	require.NoError(t, os.Chmod(base, 0o700))
	return &rig{t: t, ca: &fakeCA{t: t}, state: filepath.Join(base, "state"), dir: filepath.Join(base, "tls")}
}

func (r *rig) manager(dryRun bool) *manager {
	m, err := open(&session.Session{Settings: settings.Settings{StateDir: r.state}, DryRun: dryRun})
	require.NoError(r.t, err)
	m.issuers[fakeAuthority] = r.ca
	return m
}

func (r *rig) fill(dryRun bool, order Order) Result {
	order.manager, order.issuer, order.directory, order.authority = r.manager(dryRun), r.ca, r.dir, fakeAuthority
	result, err := order.Fill(r.t.Context())
	require.NoError(r.t, err)
	return result
}

func (r *rig) record() *certstore.Record {
	record, err := r.manager(true).store.Get(r.dir)
	require.NoError(r.t, err)
	return record
}

// files returns all that is on the machine's disk.
func (r *rig) files() map[string]string {
	files := map[string]string{}
	require.NoError(r.t, filepath.WalkDir(filepath.Dir(r.dir), func(path string, _ os.DirEntry, err error) error {
		text, _ := os.ReadFile(path)
		files[path] = string(text)
		return err
	}))
	return files
}

func orderFor(exec string, names ...string) Order {
	return Order{request: certstore.Request{Names: names, Exec: exec}}
}

func TestADryRunReportsWhatTheRealRunThenDoesAndWritesNothing(t *testing.T) {
	r := newRig(t)
	for _, step := range []struct {
		name   string
		remove string
		order  Order
		want   Action
		signed int
	}{
		{"first", "", orderFor("true", "a"), Installed, 1},
		{"repeat", "", orderFor("true", "a"), Unchanged, 1},
		{"a file is gone", certdir.ChainFile, orderFor("true", "a"), Mended, 1},
		{"the command is dropped", "", orderFor("", "a"), Updated, 1},
		{"another name", "", orderFor("", "b"), Installed, 2},
		{"a new key", "", Order{request: orderFor("true", "b").request, newKey: true}, Renewed, 3},
	} {
		if step.remove != "" {
			require.NoError(t, os.Remove(filepath.Join(r.dir, step.remove)))
		}
		before, signedBefore := r.files(), r.ca.signed
		planned := r.fill(true, step.order)
		require.Equal(t, before, r.files(), step.name)
		require.Equal(t, signedBefore, r.ca.signed, step.name)

		done := r.fill(false, step.order)
		require.Equal(t, step.want, done.Action, step.name)
		require.Equal(t, step.signed, r.ca.signed, step.name)
		if r.ca.signed > signedBefore { // The plan cannot know a new certificate.
			done.Serial, done.Expiration, done.RenewAt = "", time.Time{}, time.Time{}
		}
		require.Equal(t, done, planned, step.name)
	}
}

func TestAKeyThatTheCARefusesAsCompromisedIsReplaced(t *testing.T) {
	r := newRig(t)
	r.fill(false, orderFor("", "a"))
	leaked := r.ca.current.Pair.Key
	r.ca.refuse = []error{certissuer.ErrKeyCompromised, certissuer.ErrKeyCompromised}
	require.Equal(t, Renewed, r.fill(false, orderFor("", "a")).Action)
	contents, err := certdir.Look(r.dir)
	require.NoError(t, err)
	require.NotEqual(t, leaked.PEM, contents.Key.PEM)
}

func TestRenewalReplacesWhatIsDueAndNeverWhatIsRevoked(t *testing.T) {
	r := newRig(t)
	renew := func() (Action, error) {
		results, err := r.manager(false).renewAll(t.Context())
		require.Len(t, results, 1)
		return results[0].Action, err
	}
	makeDue := func() {
		r.ca.current = nil
		require.NoError(t, r.manager(false).store.Change(t.Context(), r.dir, func(record *certstore.Record) bool {
			record.Current.RenewAt = time.Time{}
			return true
		}))
	}
	r.fill(false, orderFor("", "a"))
	action, err := renew()
	require.NoError(t, err)
	require.Equal(t, Unchanged, action)

	makeDue()
	action, err = renew()
	require.NoError(t, err)
	require.Equal(t, Renewed, action)
	require.Len(t, r.record().Earlier, 1)

	makeDue()
	r.ca.revoked = "superseded"
	action, err = renew()
	require.Equal(t, fault.KindAttention, fault.KindOf(err))
	require.Equal(t, Revoked, action)
	require.Equal(t, 2, r.ca.signed)
}

func TestOnlyACompromiseRetiresADirectoryAgain(t *testing.T) {
	r := newRig(t)
	r.fill(false, orderFor("", "a"))
	retire := func(dryRun bool, reason string) bool {
		op := &revocation{manager: r.manager(dryRun), reason: reason}
		require.NoError(t, op.retire(t.Context(), func(*certstore.Record) bool { return true }))
		return op.done.Changed()
	}
	require.True(t, retire(true, "superseded"))
	require.False(t, r.record().Retired)
	require.True(t, retire(false, "superseded"))
	require.False(t, retire(false, certissuer.Unspecified))
	require.Equal(t, "superseded", r.record().Revoked)
	require.True(t, retire(false, certissuer.KeyCompromise))
	require.False(t, retire(false, certissuer.KeyCompromise))
}

func TestThisMachinesCertificatesAreListedAndCheckedWithNoServer(t *testing.T) {
	r := newRig(t)
	r.fill(false, orderFor("", "a"))
	s := r.manager(false).session
	states := func(within time.Duration) (states []State) {
		findings, err := NeedingAttention(t.Context(), s, false, within)
		require.NoError(t, err)
		for _, f := range findings {
			states = append(states, f.State)
		}
		return states
	}
	require.Empty(t, states(0))
	require.Equal(t, []State{StateEnding}, states(24*time.Hour))
	require.NoError(t, os.Remove(filepath.Join(r.dir, certdir.KeyFile)))
	require.Equal(t, []State{StateDamaged}, states(0))

	list, err := List(t.Context(), s, true)
	require.NoError(t, err)
	require.Len(t, list, 1)
	require.Equal(t, StateDamaged, list[0].State)
	require.Equal(t, []string{r.dir}, list[0].Directories)
}

func TestAShortLivedCertificateIsDueOnlyInItsLastThird(t *testing.T) {
	all := []certissuer.Issued{
		{Serial: "over", NotBefore: 10, Expiration: 100},
		{Serial: "late", NotBefore: 40, Expiration: 130},
		{Serial: "fresh", NotBefore: 90, Expiration: 180},
	}
	states := func(ending []certissuer.Issued) map[string]State {
		states := map[string]State{}
		for _, f := range expiringFindings(all, ending, time.Unix(100, 0)) {
			states[f.Serial] = f.State
		}
		return states
	}
	require.Equal(t, map[string]State{"over": StateExpired, "late": StateDue}, states(nil))
	require.Equal(t, map[string]State{"over": StateExpired, "late": StateDue, "fresh": StateEnding}, states(all))
}
