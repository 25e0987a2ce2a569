package ctl_test

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
	"github.com/tenantzone/tenantzone/integration/internal/tool"
)

// add gives tdemo's zone records, whose names are relative to it.
func (w *world) add(lines ...string) error {
	update := new(dns.Msg).SetUpdate(w.demo.Zone)
	records := dns.NewZoneParser(strings.NewReader(strings.Join(lines, "\n")), w.demo.Zone, "")
	for rr, ok := records.Next(); ok; rr, ok = records.Next() {
		update.Insert([]dns.RR{rr})
	}
	client := &dns.Client{Net: "tcp", Timeout: time.Minute, TsigSecret: w.demo.Key.Sign(update)}
	reply, _, err := client.Exchange(update, w.server.Addr().String())
	if err == nil && reply.Rcode != dns.RcodeSuccess {
		return fmt.Errorf("the update got %s", dns.RcodeToString[reply.Rcode])
	}
	return err
}

// bindWithCopies starts a BIND that has every zone under the primary's serial, with old replaced by new in the files.
func (w *world) bindWithCopies(allowTransfer, old, new string) netip.AddrPort {
	config := tool.NamedConfig{Options: "allow-transfer { " + allowTransfer + "; };", Files: map[string]string{}}
	for _, tenant := range []*stack.Tenant{w.demo, w.other} {
		key, err := w.site.Operator.Read(w.t.Context(), "tenants/"+tenant.Name+"/keys/default")
		require.NoError(w.t, err)
		for _, zone := range key.Strings("zones") {
			request := (&dns.Msg{}).SetAxfr(dns.Fqdn(zone))
			transfer := &dns.Transfer{TsigSecret: tenant.Key.Sign(request), ReadTimeout: time.Minute}
			messages, err := transfer.In(request, w.server.Addr().String())
			require.NoError(w.t, err)
			var file strings.Builder
			for message := range messages {
				require.NoError(w.t, message.Error)
				for _, rr := range message.RR {
					fmt.Fprintln(&file, rr)
				}
			}
			config.Files[zone+"db"] = strings.ReplaceAll(file.String(), old, new)
			config.Body += fmt.Sprintf("zone %q { type primary; file %q; };\n", zone, zone+"db")
		}
	}
	return tool.StartNamed(w.t, config).Addr
}

func TestOtherRecordsUnderTheSameSerialFailStatusAndDoctor(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	require.NoError(t, w.add("web 60 A 192.0.2.1", "*.apps 60 CNAME Web", "sub 60 NS ns.sub", "ns.sub 60 A 192.0.2.53", `@ 60 TXT "Case"`))
	w.operate("copies", "RESOLVER="+w.resolver(),
		"SAME="+w.bindWithCopies("none", "192.0.2.1", "192.0.2.1").String(),
		"CHANGED="+w.bindWithCopies("none", "192.0.2.1", "192.0.2.66").String(),
		"MORE="+w.bindWithCopies("any", "192.0.2.1", "192.0.2.1\nextra 60 A 192.0.2.7").String())
}

func TestUpdatesOnTheirWayFailNeitherStatusNorDoctor(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	_, err := w.site.Operator.Write(t.Context(), "tenants/tdemo", stack.Fields{"max_records": 0})
	require.NoError(t, err)
	address := stacktest.Port(t).V4()
	peer, err := w.site.Operator.Write(t.Context(), "pools/default/peers/ns2", stack.Fields{"address": address.String()})
	require.NoError(t, err)
	tool.StartKnot(t, tool.KnotConfig{Addr: address, Body: peer.Text("knot_config")})

	stop, stopped := make(chan struct{}), make(chan error)
	go func() {
		var err error
		for i := 0; err == nil; i++ {
			select {
			case <-stop:
				close(stopped)
				return
			case <-time.After(10 * time.Millisecond):
				// The set's TTL changes each time, so any two versions of the zone differ.
				err = w.add(fmt.Sprintf("busy %d A 192.0.2.1", 60+i%2), fmt.Sprintf("h%d 60 A 192.0.2.2", i%200))
			}
		}
		stopped <- err
	}()
	defer func() {
		close(stop)
		require.NoError(t, <-stopped)
	}()
	w.operate("copies_busy", "RESOLVER="+w.resolver(), "SECONDARY="+address.String())
}
