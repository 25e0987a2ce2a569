package derived

import (
	"net/netip"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/autoptr"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/commit"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/journal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zoneset"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// WithPointers returns an edit, followed by the edits that keep the tenant's PTR records in step with it.
func WithPointers(b *commit.Batch, e commit.Edit) []commit.Edit {
	t, edits := e.Zone.Tenant, []commit.Edit{e}
	if !t.AutoPTR() {
		return edits
	}
	if !autoptr.IsReverse(e.Zone.Name) {
		return append(edits, editReverseZones(b, t, func(zones autoptr.Zones) { autoptr.Follow(e.Result, zones) })...)
	}
	edits[0].Result = autoptr.Keep(e.Result, func(name dnsname.Name) zone.Node {
		if z := t.Closest(name); z != nil && !autoptr.IsReverse(name) {
			return b.Current(z).Node(name)
		}
		return ""
	})
	return edits
}

// WithdrawPointers returns the edits that remove the PTR records of a zone which is being deleted.
func WithdrawPointers(b *commit.Batch, z *zoneset.Zone) []commit.Edit {
	if !z.Tenant.AutoPTR() || autoptr.IsReverse(z.Name) {
		return nil
	}
	return editReverseZones(b, z.Tenant, func(zones autoptr.Zones) { autoptr.Withdraw(z.Records(), zones) })
}

// editReverseZones opens each of the tenant's zones that change asks for.
func editReverseZones(b *commit.Batch, t *zoneset.Tenant, change func(autoptr.Zones)) (edits []commit.Edit) {
	open := map[*zoneset.Zone]*zone.Edit{}
	change(func(address netip.Addr) (dnsname.Name, *zone.Edit) {
		name := t.PTRName(address)
		z := t.Closest(name)
		if z != nil && open[z] == nil {
			open[z] = b.Current(z).Edit()
		}
		return name, open[z]
	})
	for z, edit := range open {
		edits = append(edits, commit.Edit{Zone: z, Result: edit.Finish()})
	}
	return edits
}

// SetAutoPTR fills or strips those of a tenant's reverse zones that are out of step with its auto_ptr: all of them when it
// is switched, and otherwise new ones. A zone's info says whether it is filled, and is stored in the same commit.
func SetAutoPTR(b *commit.Batch, t *zoneset.Tenant, on bool, origin journal.Origin) {
	open := map[*zoneset.Zone]*zone.Edit{}
	for _, z := range t.Zones() {
		if info := z.Info(); autoptr.IsReverse(z.Name) && info.AutoPTR != on {
			info.AutoPTR = on
			b.SetInfo(info)
			open[z] = b.Current(z).Edit()
			Strip(open[z], b.Current(z))
		}
	}
	if on && len(open) > 0 {
		derivePointers(t, b.Current, open)
	}
	for z, edit := range open {
		b.Add(commit.Edit{Zone: z, Result: edit.Finish()}, origin)
	}
}

// AlignPointers amends and adds to the results of a restore, so that the derived PTR records are just those which the
// tenant's addresses then call for. Without auto_ptr that is none.
func AlignPointers(b *commit.Batch, t *zoneset.Tenant, results map[*zoneset.Zone]zone.Result) {
	resultOf := func(z *zoneset.Zone) zone.Result {
		if r, ok := results[z]; ok {
			return r
		}
		return b.Current(z).Edit().Finish()
	}
	after := func(z *zoneset.Zone) *zone.Zone { return resultOf(z).After }

	// wanted starts from empty zones, and so ends with the derived records alone.
	open, wanted := map[*zoneset.Zone]*zone.Edit{}, map[*zoneset.Zone]*zone.Edit{}
	for _, z := range t.Zones() {
		if autoptr.IsReverse(z.Name) {
			open[z] = resultOf(z).Reopen()
			wanted[z] = zone.New(z.Name, after(z).Head()).Edit()
		}
	}
	if t.AutoPTR() {
		derivePointers(t, after, wanted)
		derivePointers(t, after, open)
	}
	for z, edit := range open {
		for name, node := range after(z).Nodes() {
			for r := range node.Set(dns.TypePTR).Records() {
				if !r.Derived {
					continue
				}
				if _, ok := wanted[z].At(name).Find(dns.TypePTR, r.Data); !ok {
					edit.At(name).Delete(dns.TypePTR, r.Data)
				}
			}
		}
		results[z] = edit.Finish()
	}
}

// derivePointers writes a PTR record for each of the tenant's addresses whose reverse zone is open.
func derivePointers(t *zoneset.Tenant, records func(*zoneset.Zone) *zone.Zone, open map[*zoneset.Zone]*zone.Edit) {
	for _, z := range t.Zones() {
		if !autoptr.IsReverse(z.Name) {
			autoptr.Derive(records(z), func(address netip.Addr) (dnsname.Name, *zone.Edit) {
				name := t.PTRName(address)
				return name, open[t.Closest(name)]
			})
		}
	}
}
