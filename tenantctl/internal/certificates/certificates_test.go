package certificates

import (
	"crypto/x509"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/tenantctl/internal/certdir"
	"github.com/tenantzone/tenantzone/tenantctl/internal/certissuer"
	"github.com/tenantzone/tenantzone/tenantctl/internal/certstore"
	"github.com/tenantzone/tenantzone/tenantctl/internal/session"
	"github.com/tenantzone/tenantzone/tenantctl/internal/settings"
)

// host is one machine with one directory, and its CA.
type host struct {
	t          *testing.T
	bao        *fakeBao
	ca         CA
	state, dir string
}

func newHost(t *testing.T, kind string) *host {
	base, err := certdir.Resolve(t.TempDir())
	require.NoError(t, err)
	require.NoError(t, os.Chmod(base, 0o700))
	ca := CA{Kind: kind, Mount: "pki", Role: "servers"}
	return &host{t: t, bao: newFakeBao(t), ca: ca, state: filepath.Join(base, "state"), dir: filepath.Join(base, "tls")}
}

// withEachCA runs a test with the engine, and with an outside CA.
func withEachCA(t *testing.T, test func(*testing.T, *host)) {
	for _, kind := range []string{certstore.KindEngine, certstore.KindPKI} {
		t.Run(kind, func(t *testing.T) { test(t, newHost(t, kind)) })
	}
}

func (h *host) session(dryRun bool) *session.Session {
	with := settings.Settings{Addr: h.bao.url, Mount: "tenant-pki", Token: api.Secret{Text: "token"}, StateDir: h.state}
	s := &session.Session{Settings: with, DryRun: dryRun}
	h.t.Cleanup(s.Close)
	return s
}

func (h *host) request(dryRun bool, spec Spec) Result {
	spec.Dir, spec.CA = h.dir, h.ca
	result, err := Request(h.t.Context(), h.session(dryRun), spec)
	require.NoError(h.t, err)
	return result
}

func (h *host) editRecord(edit func(*certstore.Record)) {
	store, err := certstore.Open(h.state)
	require.NoError(h.t, err)
	record, err := store.Get(h.dir)
	require.NoError(h.t, err)
	edit(record)
	require.NoError(h.t, store.Put(record))
}

// writesNothing checks that work leaves the machine's disk and the CA as they were.
func (h *host) writesNothing(work func()) {
	readFiles := func() map[string]string {
		files := map[string]string{}
		require.NoError(h.t, filepath.WalkDir(filepath.Dir(h.dir), func(path string, _ os.DirEntry, err error) error {
			text, _ := os.ReadFile(path) // A directory has no text.
			files[path] = string(text)
			return err
		}))
		return files
	}
	files, writes := readFiles(), h.bao.writes()
	work()
	require.Equal(h.t, files, readFiles())
	require.Equal(h.t, writes, h.bao.writes())
}

var www = Spec{Labels: []string{"www"}}

func TestADryRunReportsWhatTheRealRunThenDoesAndWritesNothing(t *testing.T) {
	withEachCA(t, func(t *testing.T, h *host) {
		for _, step := range []struct {
			name, remove string
			spec         Spec
			want         Action
			signed       int
		}{
			{"first", "", Spec{Labels: www.Labels, Exec: "true"}, Installed, 1},
			{"repeat", "", Spec{Labels: www.Labels, Exec: "true"}, Unchanged, 1},
			{"a file is gone", certdir.ChainFile, Spec{Labels: www.Labels, Exec: "true"}, Mended, 1},
			{"the command is dropped", "", www, Updated, 1},
			{"other names", "", Spec{Labels: []string{"@", "*.apps"}}, Installed, 2},
			{"a new key", "", Spec{Labels: []string{"@", "*.apps"}, NewKey: true}, Renewed, 3},
		} {
			if step.remove != "" {
				require.NoError(t, os.Remove(filepath.Join(h.dir, step.remove)))
			}
			var planned Result
			h.writesNothing(func() { planned = h.request(true, step.spec) })
			before := h.bao.writes()
			done := h.request(false, step.spec)
			require.Equal(t, step.want, done.Action, step.name)
			require.Equal(t, step.signed, h.bao.writes(), step.name)
			if step.signed > before { // The plan cannot know a new certificate.
				done.Serial, done.Expiration, done.RenewAt = "", time.Time{}, time.Time{}
			}
			require.Equal(t, done, planned, step.name)
		}
	})
}

func TestTheOrderOfNamesCountsOnlyForTheEngine(t *testing.T) {
	for kind, want := range map[string]Action{certstore.KindEngine: Installed, certstore.KindPKI: Updated} {
		h := newHost(t, kind)
		h.request(false, Spec{Labels: []string{"a", "b"}})
		require.Equal(t, want, h.request(false, Spec{Labels: []string{"b", "a"}}).Action, kind)
	}
}

func TestACertificateForOtherNamesIsNotInstalled(t *testing.T) {
	withEachCA(t, func(t *testing.T, h *host) {
		h.bao.locked(func() { h.bao.extraName = "other.example.net" })
		_, err := Request(t.Context(), h.session(false), Spec{Labels: www.Labels, Dir: h.dir, CA: h.ca})
		require.ErrorContains(t, err, "is wrong, and was not installed")
		require.NoFileExists(t, filepath.Join(h.dir, certdir.CertFile))
	})
}

func TestAKeyThatTheEngineRefusesAsCompromisedIsReplaced(t *testing.T) {
	h := newHost(t, certstore.KindEngine)
	h.request(false, www)
	leaked, err := certdir.Read(h.dir)
	require.NoError(t, err)
	h.bao.locked(func() { h.bao.refusals = 2 })
	require.Equal(t, Renewed, h.request(false, www).Action)
	contents, err := certdir.Read(h.dir)
	require.NoError(t, err)
	require.NotEqual(t, leaked.Key.PEM, contents.Key.PEM)
}

func TestRenewalReplacesWhatIsDueAndNeverWhatIsRevoked(t *testing.T) {
	h := newHost(t, certstore.KindPKI)
	renew := func(dryRun bool, want Action, kind fault.Kind) Result {
		results, err := RenewAll(t.Context(), h.session(dryRun))
		require.Equal(t, kind, fault.KindOf(err), err)
		require.Len(t, results, 1)
		require.Equal(t, want, results[0].Action)
		return results[0]
	}
	makeDue := func(r *certstore.Record) { r.Current.RenewAt = time.Time{} }
	first := h.request(false, www)
	renew(false, Unchanged, fault.KindNone)

	h.editRecord(makeDue)
	h.writesNothing(func() { renew(true, Renewed, fault.KindNone) })
	second := renew(false, Renewed, fault.KindNone)
	require.NotEqual(t, first.Serial, second.Serial)

	h.editRecord(makeDue)
	h.bao.locked(func() { h.bao.revoked[second.Serial] = "superseded" })
	h.writesNothing(func() { renew(true, Revoked, fault.KindAttention) })
	require.Equal(t, second.Serial, renew(false, Revoked, fault.KindAttention).Serial)
}

func TestADirectoryIsRevokedWithAllThatItHeldAndAgainOnlyForACompromise(t *testing.T) {
	withEachCA(t, func(t *testing.T, h *host) {
		revoke := func(dryRun bool, reason string) Revocations {
			done, err := Revoke(t.Context(), h.session(dryRun), h.dir, "", reason)
			require.NoError(t, err)
			return done
		}
		first := h.request(false, www)
		second := h.request(false, Spec{Labels: www.Labels, NewKey: true})
		want := Revocations{Revoked: []string{second.Serial, first.Serial}, Retired: []string{h.dir}}
		h.writesNothing(func() { require.Equal(t, want, revoke(true, "superseded")) })
		require.Equal(t, want, revoke(false, "superseded"))
		require.False(t, revoke(false, certissuer.Unspecified).Changed())
		require.Equal(t, want.Retired, revoke(false, certissuer.KeyCompromise).Retired)
		require.False(t, revoke(false, certissuer.KeyCompromise).Changed())
	})
}

func TestAnUnknownKindOfCAOrReasonIsRefused(t *testing.T) {
	h := newHost(t, "acme2")
	_, err := Request(t.Context(), h.session(false), Spec{Labels: www.Labels, Dir: h.dir, CA: h.ca})
	require.ErrorContains(t, err, "use one of tenant-pki, acme, pki")
	_, err = Revoke(t.Context(), h.session(false), "www", "", "tired")
	require.ErrorContains(t, err, `"tired" is not known`)
}

func TestThisMachinesCertificatesAreListedAndCheckedWithNoServer(t *testing.T) {
	h := newHost(t, certstore.KindEngine)
	h.request(false, www)
	s := &session.Session{Settings: settings.Settings{StateDir: h.state}}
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
	require.NoError(t, os.Remove(filepath.Join(h.dir, certdir.KeyFile)))
	require.Equal(t, []State{StateDamaged}, states(0))

	list, err := List(t.Context(), s, true)
	require.NoError(t, err)
	require.Len(t, list, 1)
	require.Equal(t, StateDamaged, list[0].State)
	require.Equal(t, []string{h.dir}, list[0].Directories)
}

func TestAShortLivedCertificateIsDueOnlyInItsLastThird(t *testing.T) {
	over := api.Certificate{SerialNumber: "over", NotBefore: 10, Expiration: 100}
	late := api.Certificate{SerialNumber: "late", NotBefore: 40, Expiration: 130}
	fresh := api.Certificate{SerialNumber: "fresh", NotBefore: 90, Expiration: 180}
	var found []string
	for _, f := range expiringFindings([]api.Certificate{over, late, fresh}, []api.Certificate{fresh}, 100) {
		found = append(found, f.Serial+" "+string(f.State))
	}
	require.Equal(t, []string{"over expired", "late due", "fresh ending"}, found)
}

func TestACAsTimeForARenewalCountsWhileItLeavesATenthOfTheLifetime(t *testing.T) {
	day := func(n int) time.Time { return time.Date(2030, time.January, 1+n, 0, 0, 0, 0, time.UTC) }
	leaf := &x509.Certificate{NotBefore: day(0), NotAfter: day(90)}
	require.Equal(t, day(60), dueAt(leaf, time.Time{}))
	require.Equal(t, day(5), dueAt(leaf, day(5)))
	require.Equal(t, day(81), dueAt(leaf, day(89)))
}
