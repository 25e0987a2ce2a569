package backends_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/faultproxy"
)

// syncHosts returns the arguments that publish an inventory. Each host is a name and an address, such as "web 10.20.129.1".
func (w *world) syncHosts(hosts []string, more ...string) []string {
	text := "[all]\n"
	for _, host := range hosts {
		text += strings.Replace(host, " ", " ansible_host=", 1) + "\n"
	}
	return append([]string{"sync", "inventory", w.file("hosts.ini", text), "--owner", "test"}, more...)
}

// published returns the records that a reconciler makes for hosts in 10.20.129.0/24, as contents writes them.
func published(hosts ...string) []string {
	lines := []string{}
	for _, host := range hosts {
		name, addr, _ := strings.Cut(host, " ")
		lines = append(lines,
			fmt.Sprintf("%s 60 A %s", name, addr),
			fmt.Sprintf(`%s 60 TXT "tenantctl-sync=1" "owner=test" "addr=%[2]s" "ptr=%[2]s"`, name, addr),
			fmt.Sprintf("%s.%s 60 PTR %s", strings.TrimPrefix(addr, "10.20.129."), reverseZone, name))
	}
	return lines
}

// holds requires that the zones have just these records.
func (w *world) holds(lines ...[]string) {
	w.t.Helper()
	want := append([]string{}, slices.Concat(lines...)...)
	slices.Sort(want)
	require.Equal(w.t, want, w.contents())
}

// changesNothing runs a command that must succeed, and find that all is as it wants.
func (w *world) changesNothing(args ...string) {
	w.t.Helper()
	before := w.contents()
	w.proxy.Set(faultproxy.Plan{})
	assert.Contains(w.t, w.must(args...), "no change", args)
	assert.Equal(w.t, before, w.contents(), args)
	// A DNS server is sent again the records that a user names, since another key may have added them with a lease.
	resends := w.provider == "rfc2136" && args[0] == "dns" && (strings.HasPrefix(args[1], "add") || args[1] == "set")
	if !resends {
		assert.Zero(w.t, w.proxy.Count(faultproxy.Write), "write requests of %s", args)
	}
}

func TestEachCommandMakesItsChangeOnceAndADryRunNever(t *testing.T) {
	t.Parallel()
	eachProvider(t, func(t *testing.T, w *world) {
		ptr := func(last string) string { return last + "." + reverseZone + " 300 PTR web" }
		for _, step := range []struct {
			command string
			want    []string
		}{
			{"dns add web 10.20.129.1 --ptr", []string{"web 300 A 10.20.129.1", ptr("1")}},
			{"host up web 10.20.129.2 fd00::2 --no-cert", []string{"web 300 A 10.20.129.2", "web 300 AAAA fd00::2", ptr("2")}},
			{"dns set web 10.20.129.2 --ttl 600", []string{"web 600 A 10.20.129.2", ptr("2")}},
			{"host down web --no-cert", nil},
			{"dns add-cname web example.com.", []string{"web 300 CNAME example.com."}},
			{"dns remove web", nil},
		} {
			args := strings.Fields(step.command)
			w.proxy.Set(faultproxy.Plan{})
			planned := w.must(append(args, "--dry-run")...)
			assert.Zero(t, w.proxy.Count(faultproxy.Write), step.command)
			assert.Equal(t, strings.Replace(planned, "would change (dry run)", "changed", 1), w.must(args...))
			w.holds(step.want)
			w.changesNothing(args...)
		}
	})
}

func TestAwkwardRecordsComeBackAsTheyWent(t *testing.T) {
	t.Parallel()
	eachProvider(t, func(t *testing.T, w *world) {
		forward := []string{
			"*.apps A 10.20.129.9", "@ MX 10 mail.example.com.", "@ MX 20 mx", "mx AAAA fd00::25", "www CNAME mx",
			"_sip._tcp SRV 1 2 5060 mx",
			`long TXT "` + strings.Repeat("a", 255) + `" "` + strings.Repeat("b", 200) + `"`,
			`several TXT "one" "two words" "three"`, `several TXT "Another"`,
			`marks TXT "a \"quote\", a \\ and a ; too"`, `bytes TXT "caf\195\169 \255\009"`,
		}
		if w.cannot[caaRecords] == "" {
			forward = append(forward, `ca CAA 0 issue "ca.example.net; account=1"`)
		}
		reverse := "9." + reverseZone + " PTR mx." + w.Zone()
		importForward := []string{"dns", "import", w.file("forward.zone", "$TTL 300\n"+strings.Join(forward, "\n")+"\n"), "--prune"}
		w.must(importForward...)
		w.must("dns", "set", "9."+reverseZone, "PTR", "mx."+w.Zone())
		w.holds(w.lines(w.parse(append(forward, reverse)...)))
		w.changesNothing(importForward...)

		exported := w.must("dns", "export")
		assert.Subset(t, w.lines(w.parse(exported)), w.lines(w.parse(forward...)))
		w.changesNothing("dns", "import", w.file("exported.zone", exported), "--prune")
		assert.Contains(t, w.must("dns", "list", "*.apps"), "10.20.129.9")

		w.must("dns", "import", w.file("empty.zone", ""), "--prune", "--force")
		w.holds(w.lines(w.parse(reverse)))
	})
}

func TestAReconcilerRemovesOnlyWhatItMade(t *testing.T) {
	t.Parallel()
	eachProvider(t, func(t *testing.T, w *world) {
		hosts := []string{"web 10.20.129.1", "db 10.20.129.2"}
		w.must(w.syncHosts(hosts, "--dry-run")...)
		w.holds()
		w.must(w.syncHosts(hosts)...)
		w.holds(published(hosts...))
		w.changesNothing(w.syncHosts(hosts)...)

		theirs := w.parse("db 60 A 10.20.129.77", `db 60 TXT "theirs"`, "printer A 10.20.129.3",
			`other TXT "tenantctl-sync=1" "owner=other" "addr=10.20.129.4"`, "other A 10.20.129.4")
		theirPTR := w.parse("2." + reverseZone + " 60 PTR printer")
		w.Put(t, w.Zone(), theirs...)
		w.Put(t, reverseZone, theirPTR...)
		out, code := w.run(w.syncHosts([]string{hosts[0], "printer 10.20.129.5"})...)
		assert.Equal(t, 5, code, out)
		assert.Contains(t, out, "conflict at printer.")
		w.holds(published(hosts[0]), w.lines(theirs), w.lines(theirPTR))
	})
}

func TestManyHostsTakeSeveralWritesAndEveryPageIsRead(t *testing.T) {
	t.Parallel()
	eachProvider(t, func(t *testing.T, w *world) {
		hosts := make([]string, w.manyHosts)
		for i := range hosts {
			hosts[i] = fmt.Sprintf("host%d 10.9.%d.%d", i, i/250, i%250+1)
		}
		w.must(w.syncHosts(hosts, "--no-ptr")...)
		assert.Greater(t, w.proxy.Count(faultproxy.Write), 1)
		if w.cannot[batches] == "" {
			assert.Less(t, w.proxy.Count(faultproxy.Write), len(hosts)/2, "the changes go in batches")
		}
		require.Len(t, w.contents(), 2*len(hosts))

		w.proxy.Set(faultproxy.Plan{})
		assert.Equal(t, len(hosts), strings.Count(w.must("dns", "list", "--type", "A"), " 10.9."))
		pages := w.proxy.Count(faultproxy.Page)
		if w.cannot[severalPages] == "" {
			assert.Greater(t, pages, 1)
		}
		w.changesNothing(w.syncHosts(hosts, "--no-ptr")...)

		// Without the state of the earlier runs, only the listing says which names are there.
		fewer := w.syncHosts(hosts[:1], "--no-ptr", "--state-dir", t.TempDir())
		prune := []string{"dns", "import", w.file("one.zone", "host0 60 A 10.9.0.1\n"), "--prune", "--force"}
		for _, nth := range slices.Compact([]int{1, pages}) {
			for _, fault := range []faultproxy.Fault{faultproxy.Lost, faultproxy.Cut} {
				for _, args := range [][]string{fewer, prune} {
					w.proxy.Set(faultproxy.Plan{Fault: fault, Kind: faultproxy.Page, Nth: nth, Lasts: true})
					out, code := w.run(append(args, "--timeout", "0s")...)
					assert.NotZero(t, code, "page %d is %s: %s", nth, fault, out)
					require.Zero(t, w.proxy.Count(faultproxy.Write), "page %d is %s: %s", nth, fault, out)
				}
			}
		}

		w.proxy.Set(faultproxy.Plan{})
		w.must(fewer...)
		assert.Len(t, w.contents(), 2)
		switch w.provider {
		case "rfc2136": // A transfer is cheap, and each step's prerequisites need a fresh one.
		case "cloudflare":
			assert.Equal(t, 2*pages, w.proxy.Count(faultproxy.Page), "a round lists a zone once, and again before it writes")
		default:
			assert.Equal(t, pages, w.proxy.Count(faultproxy.Page), "a round lists a zone once")
		}
	})
}

func TestARequestThatIsThrottledOrLostIsTriedAgain(t *testing.T) {
	t.Parallel()
	eachProvider(t, func(t *testing.T, w *world) {
		for i, plan := range []faultproxy.Plan{
			{Fault: faultproxy.Throttled, Kind: faultproxy.Page, Nth: 1},
			{Fault: faultproxy.Throttled, Kind: faultproxy.Write, Nth: 1},
			{Fault: faultproxy.Lost, Kind: faultproxy.Write, Nth: 1},
			{Fault: faultproxy.Applied, Kind: faultproxy.Write, Nth: 1},
		} {
			if plan.Fault == faultproxy.Throttled && w.cannot[throttling] != "" {
				continue
			}
			host := fmt.Sprintf("web 10.20.129.%d", i+1)
			w.proxy.Set(plan)
			out := w.must(w.syncHosts([]string{host})...)
			assert.Greater(t, w.proxy.Count(plan.Kind), 1, plan)
			assert.Contains(t, out, fmt.Sprintf("add web.%s 60 A 10.20.129.%d", w.Zone(), i+1), plan)
			w.holds(published(host))
		}
	})
}

func TestABackEndThatStaysBusyIsReportedAsAway(t *testing.T) {
	t.Parallel()
	eachProvider(t, func(t *testing.T, w *world) {
		w.proxy.Set(faultproxy.Plan{Fault: faultproxy.Throttled, Kind: faultproxy.Write, Nth: 1, Lasts: true})
		out, code := w.run("dns", "add", "web", "10.20.129.1", "--timeout", "1s")
		assert.Equal(t, 4, code, out)
		assert.Less(t, w.proxy.Count(faultproxy.Write), 20, "it waits between tries")
		w.holds()
	}, throttling)
}

// reported returns the number of records that a run's JSON says it added, less those that it removed.
func reported(t *testing.T, out []byte) (growth int) {
	var result struct{ Changes []struct{ Action string } }
	require.NoError(t, json.Unmarshal(out, &result), "%s", out)
	for _, change := range result.Changes {
		growth += map[string]int{"add": 1, "remove": -1}[change.Action]
	}
	return growth
}

func TestTheNextRunFinishesWhatAFailedWriteLeft(t *testing.T) {
	t.Parallel()
	before := []string{"stays 10.20.129.1", "moves 10.20.129.2", "goes 10.20.129.3"}
	after := []string{"stays 10.20.129.1", "moves 10.20.129.4", "comes 10.20.129.5"}
	for _, fault := range []faultproxy.Fault{faultproxy.Lost, faultproxy.Applied} {
		// The source may also have changed again, and then only the markers say what the failed run made.
		for name, next := range map[string][]string{"onward": after, "back": before} {
			t.Run(fault.String()+"/"+name, func(t *testing.T) {
				t.Parallel()
				eachProvider(t, func(t *testing.T, w *world) {
					for nth := 1; ; nth++ {
						w.proxy.Set(faultproxy.Plan{})
						if nth == 1 || name == "onward" {
							w.must(w.syncHosts(before)...)
						}
						size := len(w.contents())
						w.proxy.Set(faultproxy.Plan{Fault: fault, Kind: faultproxy.Write, Nth: nth, Lasts: true})
						out, err := w.command(w.syncHosts(after, "--timeout", "0s", "--json")...).Output()
						if w.proxy.Count(faultproxy.Write) < nth {
							require.NoError(t, err, "%s", out)
							require.Greater(t, nth, 3, "PTRs go, names change, and PTRs come")
							return
						}
						if fault == faultproxy.Lost {
							require.Error(t, err, "write %d", nth)
						}
						if fault == faultproxy.Lost || w.provider != "rfc2136" { // A service is asked what became of the write.
							assert.Equal(t, len(w.contents())-size, reported(t, out), "write %d: %s", nth, out)
						}

						w.proxy.Set(faultproxy.Plan{})
						w.must(w.syncHosts(next)...)
						w.holds(published(next...))
					}
				})
			})
		}
	}
}

func TestForeignSetsAreLeftAloneAndNamed(t *testing.T) {
	t.Parallel()
	eachProvider(t, func(t *testing.T, w *world) {
		service := w.backEnd.(foreignBackEnd)
		name := "cdn." + w.Zone()
		what := service.MakeForeign(t, name)
		w.Put(t, w.Zone(), w.parse(`cdn TXT "plain"`)...)
		for _, step := range []struct {
			args []string
			code int
		}{
			{[]string{"dns", "list"}, 0},
			{[]string{"dns", "list", "cdn", "--json"}, 0},
			{[]string{"dns", "export"}, 0},
			{[]string{"dns", "remove", "cdn"}, 0},
			{[]string{"dns", "import", w.file("empty.zone", ""), "--prune", "--force"}, 0},
			{[]string{"dns", "import", w.file("cdn.zone", "cdn 300 A 10.20.129.1\n")}, 3},
			{[]string{"dns", "set", "cdn", "10.20.129.1"}, 3},
			{[]string{"dns", "add-cname", "cdn", "example.com."}, 3},
			{[]string{"host", "down", "cdn", "--no-cert"}, 3},
			{w.syncHosts([]string{"cdn 10.20.129.1"}), 5},
		} {
			out, code := w.run(step.args...)
			assert.Equal(t, step.code, code, "%s: %s", step.args, out)
			assert.Contains(t, out, name, step.args)
			assert.Contains(t, out, what, step.args)
			require.True(t, service.IsForeign(t, name), step.args)
		}
		w.holds()
	}, foreignSets)
}

func TestAHostThatSomeoneMadeForeignKeepsItsMarker(t *testing.T) {
	t.Parallel()
	eachProvider(t, func(t *testing.T, w *world) {
		service := w.backEnd.(foreignBackEnd)
		w.must(w.syncHosts([]string{"web 10.20.129.1"})...)
		what := service.MakeForeign(t, "web."+w.Zone())
		left := w.contents()
		require.Contains(t, left, published("web 10.20.129.1")[1])
		for _, hosts := range [][]string{{"web 10.20.129.1"}, {"web 10.20.129.2"}, nil} {
			out, code := w.run(w.syncHosts(append(hosts, "db 10.20.129.9"))...)
			assert.Equal(t, 5, code, out)
			assert.Regexp(t, "conflict at web.*"+what, out)
			w.holds(left, published("db 10.20.129.9"))
			assert.True(t, service.IsForeign(t, "web."+w.Zone()))
		}
	}, foreignSets)
}

func TestAZoneNameThatSeveralHaveIsAnErrorThatListsThem(t *testing.T) {
	t.Parallel()
	eachProvider(t, func(t *testing.T, w *world) {
		first, twin := w.backEnd.(ambiguousBackEnd).AddTwin(t)
		for _, args := range [][]string{
			{"dns", "add", "web", "10.20.129.1"},
			{"dns", "add", "web." + w.Zone(), "10.20.129.1", "--zone", ""},
			w.syncHosts([]string{"web 10.20.129.1"}),
		} {
			out, code := w.run(args...)
			assert.Equal(t, 2, code, out)
			assert.Contains(t, out, first)
			assert.Contains(t, out, twin)
		}
		assert.Zero(t, w.proxy.Count(faultproxy.Write))
		w.must("dns", "add", "twin", "10.20.129.2", "--zone-id", twin)
		w.must("dns", "add", "web", "10.20.129.1", "--zone-id", first)
		w.holds([]string{"web 300 A 10.20.129.1"})
	}, ambiguousZone)
}

func TestADHCPEventGoesThroughTheHook(t *testing.T) {
	t.Parallel()
	eachProvider(t, func(_ *testing.T, w *world) {
		event := func(action string) []string {
			return []string{"--dhcp-script", "--owner", "test", action, "52:54:00:12:34:56", "10.20.129.40", "guest"}
		}
		w.must(event("add")...)
		w.holds(published("guest 10.20.129.40"))
		w.changesNothing(event("old")...)
		leases := w.file("dnsmasq.leases", "0 52:54:00:12:34:56 10.20.129.40 guest *\n0 52:54:00:12:34:57 10.20.129.41 missed *\n")
		w.must("sync", "dnsmasq", leases, "--owner", "test")
		w.holds(published("guest 10.20.129.40", "missed 10.20.129.41"))
		w.must(event("del")...)
		w.holds(published("missed 10.20.129.41"))
	})
}

func TestWhatOnlyADNSServerHasIsRefusedInPlainWords(t *testing.T) {
	t.Parallel()
	eachProvider(t, func(t *testing.T, w *world) {
		refused := map[string]string{"dns list --zone-id Z1": "--zone-id is for"}
		if w.provider != "rfc2136" {
			refused = map[string]string{"dns list --key-file k": "--key-file is for", "dns list --server 127.0.0.1:1": "--server is for"}
			for _, command := range []string{"dns history", "dns undo", "dns ds", "status", "key export --for nsupdate"} {
				refused[command] = "needs the provider rfc2136"
			}
		}
		for command, message := range refused {
			out, code := w.run(strings.Fields(command)...)
			assert.Equal(t, 2, code, out)
			assert.Contains(t, out, message)
		}
	})
}
