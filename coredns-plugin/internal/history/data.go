package history

import (
	"encoding/json"
	"io"
	"slices"

	api "github.com/tenantzone/tenantzone/api/history"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/journal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/store"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// WriteAll writes every event whole, as the JSON of package api/history. It holds one entry at a time.
func (v View) WriteAll(w io.Writer) error {
	out := json.NewEncoder(w)
	if err := out.Encode(api.Reader{Scope: v.Scope}); err != nil {
		return err
	}
	zones := slices.Clone(v.Deleted)
	for _, z := range v.Zones {
		zones = append(zones, z.Info())
	}
	for _, z := range zones {
		if err := v.writeChanges(out, z); err != nil {
			return err
		}
	}
	for _, e := range v.others() {
		data := originData(e.Zone, e.Origin)
		data.Outcome, data.Answer, data.Times = api.Unchanged, e.outcomeText(), e.Repeats+1
		if e.Outcome == Refused {
			data.Outcome = api.Refused
		}
		if err := out.Encode(data); err != nil {
			return err
		}
	}
	return nil
}

type recordSet struct {
	name   dnsname.Name
	rrtype uint16
}

func (v View) writeChanges(out *json.Encoder, z store.Info) error {
	// A key that cannot see a later change must still not undo its own over it.
	superseded := map[recordSet]bool{}
	for entry, err := range v.entries(z) {
		if err != nil {
			return err
		}
		if entry.Dropped {
			return out.Encode(api.Entry{ID: entry.ChangeID(), Time: entry.Time, Zone: z.Name, Outcome: api.Dropped})
		}
		shown, ok := v.show(entry)
		if !ok {
			v.noteHidden(entry, superseded)
			continue
		}
		data := originData(z.Name, shown.Origin)
		data.ID, data.Outcome, data.Serial = shown.ChangeID(), api.Changed, shown.To
		data.ZoneDeleted = !z.DeletedAt.IsZero()
		data.Removed, data.Added = recordData(shown.Removed, superseded), recordData(shown.Added, superseded)
		if err := out.Encode(data); err != nil {
			return err
		}
	}
	return nil
}

// noteHidden adds the sets that a change touched. An expiry is nobody's work, so nothing is lost if an undo goes over it.
func (v View) noteHidden(e journal.Entry, sets map[recordSet]bool) {
	if e.Cause == journal.Expiry {
		return
	}
	for _, list := range [][]zone.RR{e.Removed, e.Added} {
		for _, rr := range list {
			if v.Scope.HasName(rr.Owner) {
				sets[recordSet{rr.Owner, rr.Type}] = true
			}
		}
	}
}

func originData(apex dnsname.Name, o journal.Origin) api.Entry {
	data := api.Entry{Time: o.Time.UTC(), Zone: apex, Cause: api.Cause(o.Cause.String()), Key: o.Key, Source: o.Source}
	if o.Person != nil {
		data.Person = *o.Person
	}
	return data
}

func recordData(list []zone.RR, superseded map[recordSet]bool) []api.Record {
	records := make([]api.Record, len(list))
	for i, rr := range list {
		records[i] = api.Record{
			Name: rr.Owner, Type: rr.Type, TTL: rr.TTL, Data: []byte(rr.Data), Superseded: superseded[recordSet{rr.Owner, rr.Type}],
		}
	}
	return records
}
