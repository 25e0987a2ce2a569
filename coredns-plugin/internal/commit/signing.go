package commit

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/journal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/signer"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/store"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
)

// A batch is signed just before it is stored, so every change gets its signatures in the same commit, whoever made it. Each
// zone is signed once, and its updates share the signature of the SOA.

// maxNamesToSign closes a batch, since a name takes about 0.1 ms. A job that has more is signed ahead, outside the write lock.
const maxNamesToSign = 96

// SigningKeys is the DNSSEC keys of each pool. The zero value has none. It is safe for concurrent use.
type SigningKeys struct{ byPool sync.Map }

// Set replaces a pool's keys.
func (s *SigningKeys) Set(pool string, keys *signer.Keys) { s.byPool.Store(pool, keys) }

// Of returns nil for a pool that has never been signed.
func (s *SigningKeys) Of(pool string) *signer.Keys {
	value, _ := s.byPool.Load(pool)
	keys, _ := value.(*signer.Keys)
	return keys
}

// unsignedChange is what a batch has yet to sign of one zone.
type unsignedChange struct {
	pool string
	signer.Change
}

func (e Edit) signingChange() signer.Change {
	return signer.Change{Before: e.Before, After: e.After, Writes: e.Writes, Resign: e.Resign}
}

// noteUnsigned is called for every change to a zone's records. before is nil for a new zone.
func (b *Batch) noteUnsigned(id store.ID, pool string, c signer.Change) {
	if c.After.Signing() == nil && (c.Before == nil || c.Before.Signing() == nil) {
		return
	}
	if b.unsigned == nil {
		b.unsigned = map[store.ID]*unsignedChange{}
	}
	if b.unsigned[id] == nil {
		b.unsigned[id] = &unsignedChange{pool, signer.Change{Before: c.Before}}
	}
	b.unsigned[id].Resign = append(b.unsigned[id].Resign, c.Resign...)
}

// sign adds the proofs to a batch. The caller holds the write lock.
func (c *Committer) sign(b *Batch, now time.Time) error {
	for id, pending := range b.unsigned {
		change := b.change(id)
		pending.After, pending.Writes = change.Zone, change.Writes
		proofs, err := signer.Sign(pending.Change, c.SigningKeys.Of(pending.pool), b.presigned, now)
		if err != nil {
			return fmt.Errorf("signing %s: %w", change.Zone.Apex(), err)
		}
		change.Zone = proofs.After
		change.Writes = append(change.Writes, proofs.Writes...)
		if pending.Before != nil {
			change.Journal = signedJournal(pending.Before, *change, now)
		}
	}
	return nil
}

// signedJournal returns a change's entries once it is signed. The jobs' own entries lack the signatures, and so serve only as
// history. One more entry has the whole change for transfers, so no secondary ever has a version that was not signed.
// Where that entry is left out, the journal has a gap, and secondaries transfer the whole zone.
func signedJournal(before *zone.Zone, c store.Change, now time.Time) []journal.Entry {
	if !before.Signed() && !c.Zone.Signed() {
		return c.Journal
	}
	incremental := before.Signed() && c.Zone.Signed() && len(c.Journal) > 0 && !slices.ContainsFunc(c.Journal, journal.Entry.NeedsWholeZone)
	entries := slices.DeleteFunc(c.Journal, func(e journal.Entry) bool { return e.Cause == journal.Signing })
	for i := range entries {
		entries[i].Stripped = true
	}
	if !incremental {
		return entries
	}
	whole := journal.Entry{From: before.Head().Serial(), To: c.Zone.Head().Serial()}
	whole.Time, whole.Cause = now, journal.Signing
	whole.Removed, whole.Added = zone.Diff(c.Zone.Apex(), c.Writes)
	return append(entries, whole)
}

// signingCost returns how many names a job's edits need signed, or a little over maxNamesToSign if they are more.
func (c *Committer) signingCost(edits []Edit) (names int, refused *refusal.Refusal) {
	for _, e := range edits {
		if e.After.Signing() == nil || !e.Changed() {
			continue
		}
		if !c.SigningKeys.Of(e.Zone.Tenant.ID.Pool).CanSign(e.After) {
			return 0, refusal.Store.Because("%s is signed with a DNSSEC key that this server has not got from OpenBao: "+
				"try again, and tell the operator", e.Zone.Name)
		}
		names += e.signingChange().Cost(maxNamesToSign)
	}
	return names, nil
}

// signAhead puts a job back at the head of its lane, and lets the lane rest until the job's signatures are made. The job is then
// decided anew, and finds them ready. So one tenant's large change does not hold up the others.
func (c *Committer) signAhead(j *Job, edits []Edit, now time.Time) {
	j.presigned = signer.Memo{}
	var work []func()
	for _, e := range edits {
		if e.Changed() {
			work = append(work, signer.Prepare(e.signingChange(), c.SigningKeys.Of(e.Zone.Tenant.ID.Pool), j.presigned, now))
		}
	}
	c.queue.putBack(j)
	go func() {
		defer c.resume(j.Tenant)
		defer c.survivePanic(j)
		for _, sign := range work {
			sign()
		}
	}()
}

func (b *Batch) addPresigned(memo signer.Memo) {
	if b.presigned == nil {
		b.presigned = signer.Memo{}
	}
	maps.Copy(b.presigned, memo)
}
