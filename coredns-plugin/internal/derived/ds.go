package derived

import (
	"slices"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/commit"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/signer"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zoneset"
)

// WithParentDS returns an edit of a zone's DNSSEC state, followed by the edit that keeps its parent's DS set in step, if the
// pool has the parent.
func WithParentDS(b *commit.Batch, index *zoneset.Index, e commit.Edit) []commit.Edit {
	edits := []commit.Edit{e}
	parent := index.Closest(e.Zone.Name.Parent())
	if parent == nil || slices.Equal(signer.DS(e.Before), signer.DS(e.After)) {
		return edits
	}
	edit := b.Current(parent).Edit()
	if edit.At(e.Zone.Name).Has(dns.TypeNS) {
		putDS(edit, e.After)
	}
	return append(edits, commit.Edit{Zone: parent, Result: edit.Finish()})
}

// putDS gives the delegation of a child the DS set that the child's state calls for, which may be none.
func putDS(parent *zone.Edit, child *zone.Zone) {
	cut := parent.At(child.Apex())
	cut.DeleteSet(dns.TypeDS)
	for _, data := range signer.DS(child) {
		cut.Put(dns.TypeDS, child.Head().Timers().TTL, zone.Record{Data: data, Derived: true})
	}
}
