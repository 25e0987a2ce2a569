package syncer

import (
	"maps"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tenantzone/tenantzone/internal/records"
	"github.com/tenantzone/tenantzone/internal/reverse"
)

const person = "a person"

// zones is a draft that knows who wrote each record, and fails a test when a reconciler touches another's.
type zones struct {
	t       require.TestingT
	writer  string
	records map[string]dns.RR
	authors map[string]string
}

func key(rr dns.RR) string {
	shown := records.RecordOf(rr)
	return shown.Name + " " + shown.Type + " " + shown.Data
}

func (z *zones) FindPTRName(addr netip.Addr) (string, error) { return reverse.Name(addr).String(), nil }

func (z *zones) InUse(name string) (bool, error) { return len(z.all(name)) > 0, nil }

func (z *zones) all(name string) (all []dns.RR) {
	for _, k := range slices.Sorted(maps.Keys(z.records)) {
		if strings.HasPrefix(k, name+" ") {
			all = append(all, z.records[k])
		}
	}
	return all
}

func (z *zones) Get(name string, rrtype uint16) ([]dns.RR, error) {
	return slices.DeleteFunc(z.all(name), func(rr dns.RR) bool { return rr.Header().Rrtype != rrtype }), nil
}

func (z *zones) Add(rrs ...dns.RR) error {
	require.Len(z.t, rrs, 1)
	rr := rrs[0]
	set, err := z.Get(rr.Header().Name, rr.Header().Rrtype)
	for _, there := range set {
		if z.writer != person && z.authors[key(there)] != z.writer {
			require.NotEqual(z.t, key(there), key(rr), "took over another's record")
			require.EqualValues(z.t, records.KeepTTL, rr.Header().Ttl, "changed the TTL of %s", key(there))
		}
	}
	if z.records[key(rr)] == nil {
		z.records[key(rr)], z.authors[key(rr)] = rr, z.writer
	}
	return err
}

func (z *zones) Remove(rrs ...dns.RR) error {
	require.Len(z.t, rrs, 1)
	rr := rrs[0]
	require.Equal(z.t, z.writer, z.authors[key(rr)], "removed %s", key(rr))
	delete(z.records, key(rr))
	delete(z.authors, key(rr))
	return nil
}

// listed reports that a marker lists a record, which is then a reconciler's whoever adds it.
func (z *zones) listed(name, field string) bool {
	set, _ := z.Get(name, dns.TypeTXT)
	return slices.ContainsFunc(set, func(rr dns.RR) bool { return strings.Contains(rr.String(), `"`+field+`"`) })
}

var (
	someNames = []string{"a.test.", "b.test.", "c.test."}
	someAddrs = []netip.Addr{netip.MustParseAddr("10.0.0.1"), netip.MustParseAddr("10.0.0.2"), netip.MustParseAddr("fd00::1")}
	owners    = []string{"one", "two"}
)

const allWrites = 9

// sync stops after so many writes, and returns the entries as it leaves them.
func (z *zones) sync(owner string, wanted map[string]desired, writes int) (entries []*entry) {
	z.writer = owner
	read := func(name string) *entry {
		w, listed := wanted[name]
		if !listed {
			w.keeps = Host{}.keeps
		}
		e, err := policy{Options: Options{Owner: owner, TTL: 60}}.readEntry(z, name, w)
		require.NoError(z.t, err)
		return e
	}
	for _, step := range steps {
		for _, name := range someNames {
			writes--
			if writes >= 0 {
				require.NoError(z.t, step(read(name)))
			}
		}
	}
	for _, name := range someNames {
		entries = append(entries, read(name))
	}
	return entries
}

func pointerTo(name string, addr netip.Addr) dns.RR {
	return &dns.PTR{Hdr: records.Header(reverse.Name(addr).String(), dns.TypePTR, 7), Ptr: name}
}

func drawDesired(t *rapid.T, keep bool) map[string]desired {
	wanted := map[string]desired{}
	keeps := func(netip.Addr) bool { return keep }
	for _, name := range someNames {
		wanted[name] = desired{sorted(rapid.SliceOfN(rapid.SampledFrom(someAddrs), 0, 2).Draw(t, name)), keeps}
	}
	return wanted
}

func TestInAnyHistoryAReconcilerTouchesOnlyItsOwnAndLeavesNothingBehind(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		z := &zones{t: t, records: map[string]dns.RR{}, authors: map[string]string{}}
		owner := rapid.SampledFrom(owners)
		t.Repeat(map[string]func(*rapid.T){
			"a whole run": func(t *rapid.T) {
				wanted := drawDesired(t, false)
				for _, e := range z.sync(owner.Draw(t, "owner"), wanted, allWrites) {
					require.True(t, e.upToDate(), "%s needs a second run", e.name)
					for _, addr := range someAddrs {
						author := z.authors[key(records.Address(e.name, addr, 0))]
						if !slices.Contains(wanted[e.name].addrs, addr) {
							require.NotEqual(t, z.writer, author)
							require.NotEqual(t, z.writer, z.authors[key(pointerTo(e.name, addr))])
						} else if e.conflict == "" {
							require.NotEmpty(t, author)
							require.True(t, e.ptrs[addr].toOthers || z.records[key(pointerTo(e.name, addr))] != nil)
						}
					}
				}
			},
			"a run that is cut short": func(t *rapid.T) {
				z.sync(owner.Draw(t, "owner"), drawDesired(t, false), rapid.IntRange(0, allWrites).Draw(t, "writes"))
			},
			"a source that is partly read": func(t *rapid.T) {
				before := maps.Clone(z.records)
				z.sync(owner.Draw(t, "owner"), drawDesired(t, true), allWrites)
				for k, rr := range before {
					require.True(t, z.records[k] != nil || rr.Header().Rrtype == dns.TypeTXT, "%s is gone", k)
				}
			},
			"a person adds a record": func(t *rapid.T) {
				name, addr := rapid.SampledFrom(someNames).Draw(t, "name"), rapid.SampledFrom(someAddrs).Draw(t, "address")
				choices := []dns.RR{records.Address(name, addr, 7), pointerTo(name, addr), records.TXT(name, "note", 7)}
				rr := rapid.SampledFrom(choices).Draw(t, "record")
				z.writer = person
				if rr.Header().Rrtype != dns.TypePTR || !z.listed(name, "ptr="+addr.String()) {
					require.NoError(t, z.Add(rr))
				}
			},
			"a person removes their records": func(*rapid.T) {
				maps.DeleteFunc(z.records, func(k string, _ dns.RR) bool { return z.authors[k] == person })
				maps.DeleteFunc(z.authors, func(_, author string) bool { return author == person })
			},
		})
		for _, owner := range owners {
			z.sync(owner, nil, allWrites)
		}
		for k, author := range z.authors {
			require.Equal(t, person, author, k)
		}
	})
}

func FuzzOnlyAMarkerAsItWasWrittenIsRead(f *testing.F) {
	f.Add(strings.Join(marker{"one", someAddrs, someAddrs[:1]}.text(), " "))
	f.Add(markerTag + " owner=one addr=10.0.0.1 edited")
	f.Fuzz(func(t *testing.T, text string) {
		if m, ok := parseMarker(strings.Fields(text)); ok {
			require.Regexp(t, ownerForm, m.owner)
			require.Len(t, strings.Fields(text), 2+len(m.addrs)+len(m.ptrs))
		}
	})
}
