package backends_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/faultproxy"
	"github.com/tenantzone/tenantzone/integration/internal/proc"
	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

func TestAMirrorFollowsItsSourceAndCanBeWithdrawn(t *testing.T) {
	t.Parallel()
	eachProvider(t, func(t *testing.T, w *world) {
		s := newMirrorSource(w)
		// The name is as long as a name can be.
		long := strings.Repeat(strings.Repeat("a", 60)+".", 3) + strings.Repeat("b", 254-183-1-len(s.tenant.Zone)) + ".shop"
		stay := []string{"shop MX 10 www.shop", `shop TXT "v=spf1 -all"`, "*.apps.shop CNAME www.shop", long + " A 192.0.2.9"}
		first := []string{"www.shop A 192.0.2.1", "api.shop CNAME www.shop", "lab.shop NS ns.lab.shop", "ns.lab.shop A 192.0.2.53"}
		s.change(nil, slices.Concat(stay, first, []string{"db.shop A 10.20.129.5", `www.shop TXT "tenantctl-sync=1" "owner=lxd"`}))
		s.addZone("child." + s.tenant.Zone)

		var planned struct {
			Changed bool
			DryRun  bool `json:"dry_run"`
			Changes []struct{ Action string }
			Skipped []struct{ Name string }
		}
		out, err := w.command(s.arguments("--dry-run", "--json")...).Output()
		require.NoError(t, err, "%s", out)
		require.NoError(t, json.Unmarshal(out, &planned))
		require.True(t, planned.Changed && planned.DryRun)
		require.Len(t, planned.Changes, 16)
		require.Equal(t, []struct{ Name string }{{"child." + s.tenant.Zone}, {"db." + s.tenant.Zone}}, planned.Skipped)
		s.has(nil)

		s.exits(0)
		s.has(slices.Concat(stay, first))
		require.Contains(t, s.exits(0), "no change")

		second := []string{"www.shop 600 A 192.0.2.2", "api.shop A 192.0.2.3", "lab.shop A 192.0.2.4", "x.lab.shop TXT x"}
		s.change(first, second)
		s.exits(0, "--private")
		s.has(slices.Concat(stay, second, []string{"db.shop A 10.20.129.5"}))

		s.change(nil, []string{"brief.shop 1 TXT x", "brief.shop 2000000 A 192.0.2.5"})
		s.exits(0)
		require.Contains(t, s.exits(0), "no change", "the provider's bounds on a TTL are no difference")
		require.NoDirExists(t, w.dir+"/state")

		s.server.Process.Stop()
		require.Contains(t, s.exits(5, "--withdraw", "--owner", "another"), "give its --owner")
		w.must("sync", "zone", s.tenant.Zone, "--withdraw")
		s.has(nil)
	})
}

func TestAMirrorFillsAWholeHostedZoneByAPeersKey(t *testing.T) {
	t.Parallel()
	eachProvider(t, func(t *testing.T, w *world) {
		s := newMirrorSourceIn(w, "source.example.com")
		s.write("tenants/shop", stack.Fields{"allowed_zones": strings.TrimSuffix(w.Zone(), ".")})
		peer := s.write("tenants/shop/peers/mirror", stack.Fields{"address": stacktest.Port(t).V4().String()})
		s.addZone(w.Zone())
		mirrored := []string{"@ A 192.0.2.1", "* A 192.0.2.2", "lab NS ns.example.com."}
		s.changeIn(w.Zone(), nil, mirrored)

		key := w.file("peer.key", peer.Text("key_file"))
		args := []string{"sync", "zone", w.Zone(), "--from", s.server.Addr().String(), "--from-key-file", key}
		w.must(args...)
		require.Contains(t, w.must(args...), "no change")
		all := slices.DeleteFunc(w.contents(), func(line string) bool { return strings.Contains(line, "._tenantctl") })
		require.Len(t, all, len(mirrored))
		require.Subset(t, all, w.lines(w.parse(mirrored[1:]...)))
	})
}

func TestATenantCannotTakeOrForgeWhatTheOperatorHasAtTheTarget(t *testing.T) {
	t.Parallel()
	eachProvider(t, func(t *testing.T, w *world) {
		s := newMirrorSource(w)
		theirs := []string{"www A 198.51.100.1", "login.shop A 198.51.100.2", "a.pay.shop TXT x", "*.cdn.shop A 198.51.100.3"}
		w.Put(t, w.Zone(), w.parse(theirs...)...)
		mine := []string{"web.shop A 192.0.2.1"}
		s.change(nil, mine)
		s.exits(0)

		marker := s.aMarker()
		s.change(nil, []string{
			"login.shop A 192.0.2.6", "login.shop AAAA 2001:db8::6", "_acme-challenge.login.shop TXT x", "pay.shop NS ns.example.com.",
			"x.cdn.shop A 192.0.2.6", marker.Header().Name + " TXT x", strings.Replace(marker.String(), " A web.", " A login.", 1),
			"new.shop TXT x",
		})
		out := s.exits(5)
		for _, name := range []string{"login", "_acme-challenge.login", "pay", "x.cdn"} {
			require.Contains(t, out, "conflict at "+name+"."+s.tenant.Zone)
		}
		s.has(append(mine, "new.shop TXT x"), theirs...)
		require.Contains(t, s.exits(5, "--owner", "another"), "give --owner zone-")

		// What the operator adds to a mirrored set outlasts the mirror.
		w.Put(t, w.Zone(), w.parse("web.shop A 198.51.100.4")...)
		s.exits(0, "--withdraw")
		s.has(nil, append(theirs, "web.shop A 198.51.100.4")...)
	})
}

func TestAMirrorNamesAForeignSetAndLeavesItAlone(t *testing.T) {
	t.Parallel()
	eachProvider(t, func(t *testing.T, w *world) {
		s, service := newMirrorSource(w), w.backEnd.(foreignBackEnd)
		word := service.MakeForeign(t, "www."+s.tenant.Zone)
		s.change(nil, []string{"www.shop A 192.0.2.1", "api.shop A 192.0.2.2"})
		require.Contains(t, s.exits(5), word)
		require.Contains(t, w.contents(), "api.shop 300 A 192.0.2.2")
		s.exits(0, "--withdraw")
		require.True(t, service.IsForeign(t, "www."+s.tenant.Zone))
	}, foreignSets)
}

func TestASourceInDoubtDeletesNothing(t *testing.T) {
	t.Parallel()
	eachProvider(t, func(t *testing.T, w *world) {
		s := newMirrorSource(w)
		mirrored := []string{"www.shop A 192.0.2.1", "api.shop A 192.0.2.2"}
		s.change(nil, mirrored)
		s.exits(0)

		cutter := &faultproxy.Proxy{}
		cutter.Set(faultproxy.Plan{Fault: faultproxy.Cut, Kind: faultproxy.Page, Nth: 1, Lasts: true})
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		defer listener.Close()
		go cutter.ServeDNS(listener, s.server.Addr())
		require.Contains(t, s.exits(4, "--timeout", "0s", "--from", listener.Addr().String()), "nothing was changed")

		require.Contains(t, s.exits(5, "--max-records", "1"), "the limit is 1")
		s.write("tenants/shop", stack.Fields{"suspended": true})
		stacktest.Eventually(t, "the suspension", func() error {
			if out, code := w.run(s.arguments()...); code != 3 {
				return errors.New(out)
			}
			return nil
		})
		s.write("tenants/shop", stack.Fields{"suspended": false})

		s.server.Process.Kill()
		s.exits(4, "--timeout", "0s")
		require.NoError(t, os.RemoveAll(s.server.DataDir))
		require.NoError(t, s.server.Start(t.Context()))
		require.NoError(t, s.server.WaitFirstPoll(t.Context()))
		require.Contains(t, s.exits(4, "--timeout", "0s"), "SERVFAIL")
		require.NoError(t, s.server.StartEmpty(t.Context()))
		require.Contains(t, s.exits(5), "--allow-empty")
		s.has(mirrored)

		s.exits(0, "--allow-empty")
		s.has(nil)
	})
}

func TestTheNextRunFinishesAMirrorThatFailedHalfWay(t *testing.T) {
	t.Parallel()
	eachProvider(t, func(t *testing.T, w *world) {
		s := newMirrorSource(w)
		var was []string
		for i, fault := range []faultproxy.Fault{faultproxy.Applied, faultproxy.Lost, faultproxy.Applied} {
			now := []string{fmt.Sprintf("www.shop A 192.0.2.%d", i), fmt.Sprintf("www.shop TXT v%d", i)}
			s.change(was, now)
			w.proxy.Set(faultproxy.Plan{Fault: fault, Kind: faultproxy.Write, Nth: 1, Lasts: true})
			s.exits(4, "--timeout", "0s")
			w.proxy.Set(faultproxy.Plan{})
			s.exits(0)
			s.has(now)
			was = now
		}
	})
}

func TestAWatchingMirrorCostsTheTargetNothingWhileNothingChanges(t *testing.T) {
	t.Parallel()
	eachProvider(t, func(t *testing.T, w *world) {
		s := newMirrorSource(w)
		mirrored := []string{"www.shop A 192.0.2.1"}
		s.change(nil, append(mirrored, "db.shop A 10.20.129.5"))
		watcher := s.watch("--json", "--check-every", "1h")
		awaitMirror := func(process *proc.Process) {
			require.NoError(t, process.WaitFor(t.Context(), "the mirror", func(context.Context) error { return s.differs(mirrored) }))
		}
		awaitRounds := func(more int) {
			rounds := func() int { return strings.Count(watcher.Log(), `"owner"`) }
			goal := rounds() + more
			require.NoError(t, watcher.WaitFor(t.Context(), "rounds", func(context.Context) error {
				if rounds() < goal {
					return errors.New("too few")
				}
				return nil
			}))
		}
		awaitMirror(watcher)
		awaitRounds(1)

		w.proxy.Set(faultproxy.Plan{})
		s.change(nil, []string{"db.shop A 10.20.129.6"})
		awaitRounds(4)
		require.Zero(t, w.proxy.Count(faultproxy.Other)+w.proxy.Count(faultproxy.Page)+w.proxy.Count(faultproxy.Write))

		s.write("tenants/shop/keys/mirror/rotate", stack.Fields{"overlap": 0})
		mirrored = append(mirrored, "api.shop A 192.0.2.2")
		s.change(nil, mirrored)
		awaitMirror(watcher)
		awaitRounds(1)

		w.must("dns", "remove", "www.shop")
		require.NoError(t, watcher.Signal(syscall.SIGHUP))
		awaitMirror(watcher)
		require.NoError(t, watcher.Signal(syscall.SIGTERM))
		require.NoError(t, watcher.Wait())
		require.Equal(t, 1, strings.Count(watcher.Log(), "skipped db."))

		watcher = s.watch("--json", "--check-every", "1s")
		awaitRounds(1)
		w.must("dns", "remove", "www.shop")
		awaitMirror(watcher)
	})
}

func TestAMirrorNeverTakesItsSourceForItsTargetNorGuessesTheView(t *testing.T) {
	t.Parallel()
	w := newWorld(t, harnesses[slices.IndexFunc(harnesses, func(h harness) bool { return h.provider == "rfc2136" })])
	s := newMirrorSource(w)
	s.change(nil, []string{"www.shop A 192.0.2.1"})
	key := w.file("shop.key", s.tenant.Key.File)
	require.Contains(t, s.exits(2, "--server=", "--key-file="), "name the target")
	require.Contains(t, s.exits(2, "--server", s.server.Addr().String(), "--key-file", key), "is the source")
	sameServer := fmt.Sprintf("[::ffff:127.0.0.1]:%d", s.server.Addr().Port())
	require.Contains(t, s.exits(2, "--server", sameServer, "--key-file", key, "--zone="), "the source's own SOA")
	require.Contains(t, s.exits(2, "--tenant="), "name the source")
	require.Contains(t, s.exits(2, "--zone", reverseZone), "name that zone")
	require.Contains(t, s.exits(2, w.Zone()), "not a zone of this key")

	s.write("pools/public", stack.Fields{"nameservers": "ns2.source.example.com", "addresses": stacktest.Port(t).V4().String()})
	s.write("tenants/shop", stack.Fields{"pools": "default,public"})
	require.Contains(t, s.exits(2), "say with --pool")
	require.Contains(t, s.exits(2, "--pool", "public"), "reads the pool default")
	s.has(nil)
	s.exits(0, "--pool", "default")
	s.has([]string{"www.shop A 192.0.2.1"})
}

func TestAWatchingMirrorMakesSureOfTheViewBeforeEachTransfer(t *testing.T) {
	t.Parallel()
	w := newWorld(t, harnesses[slices.IndexFunc(harnesses, func(h harness) bool { return h.provider == "rfc2136" })])
	s := newMirrorSource(w)
	mirrored := []string{"www.shop A 192.0.2.1"}
	s.change(nil, mirrored)
	watcher := s.watch("--check-every", "1h")
	require.NoError(t, watcher.WaitFor(t.Context(), "the mirror", func(context.Context) error { return s.differs(mirrored) }))

	s.write("pools/public", stack.Fields{"nameservers": "ns2.source.example.com", "addresses": stacktest.Port(t).V4().String()})
	s.write("tenants/shop", stack.Fields{"pools": "default,public"})
	s.change(nil, []string{"inside.shop A 192.0.2.2"})
	require.NoError(t, watcher.WaitFor(t.Context(), "the refusal", func(context.Context) error {
		if !strings.Contains(watcher.Log(), "say with --pool") {
			return errors.New("the log does not have it")
		}
		return nil
	}))
	s.has(mirrored)
}

func TestARepeatedMirrorWaitsAllTheSame(t *testing.T) {
	t.Parallel()
	eachService(t, func(t *testing.T, w *world) {
		s, server := newMirrorSource(w), w.nameServer()
		s.change(nil, []string{"www.shop A 192.0.2.1"})
		server.freeze()
		for range 2 {
			require.Contains(t, s.exits(4, "--wait", "--wait-timeout", "0s", "--addresses", server.addr), "is behind")
		}
		server.catchUp()
		require.Contains(t, s.exits(0, "--wait", "--addresses", server.addr), "no change")
	})
}

func TestTheMirrorOfATenantThatIsGoneSaysHowToWithdrawIt(t *testing.T) {
	t.Parallel()
	w := newWorld(t, harnesses[slices.IndexFunc(harnesses, func(h harness) bool { return h.provider == "rfc2136" })])
	s := newMirrorSource(w)
	old := []string{"www.shop A 192.0.2.1"}
	s.change(nil, old)
	s.exits(0, "--owner", "edge")

	key := w.file("shop.key", s.tenant.Key.File)
	byKeyFile := []string{"sync", "zone", s.tenant.Zone, "--from", s.server.Addr().String(), "--from-key-file", key, "--owner", "edge"}
	await := func(code int, text string, args []string) {
		t.Helper()
		stacktest.Eventually(t, text, func() error {
			if out, got := w.run(args...); got != code || !strings.Contains(out, text) {
				return fmt.Errorf("exit code %d: %s", got, out)
			}
			return nil
		})
	}
	const wayOut = " --withdraw --owner edge`"
	s.write("tenants/shop", stack.Fields{"suspended": true})
	await(3, s.tenant.Zone+wayOut, byKeyFile)
	await(3, wayOut, s.arguments("--owner", "edge"))
	require.NoError(t, s.site.Operator.Delete(t.Context(), "tenants/shop"))
	await(3, s.tenant.Zone+wayOut, byKeyFile)
	await(3, wayOut, s.arguments("--owner", "edge"))
	require.Contains(t, s.exits(3, "--owner", "edge", "--withdraw"), "Name it as the argument")
	s.has(old)

	// A later tenant of the same name inherits none of the records.
	s.tenant = stacktest.Onboard(t, s.site, "shop", nil)
	s.write("tenants/shop/keys/mirror", stack.Fields{"transfer": true, "names": "_tenantctl", "types": "TXT"})
	await(5, "--allow-empty", s.arguments("--owner", "edge"))
	later := []string{"api.shop A 192.0.2.2"}
	s.change(nil, later)
	s.exits(0, "--owner", "edge")
	s.has(later)

	require.NoError(t, s.site.Operator.Delete(t.Context(), "tenants/shop"))
	w.must("sync", "zone", s.tenant.Zone, "--withdraw", "--owner", "edge")
	s.has(nil)
}
