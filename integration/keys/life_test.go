package keys_test

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
	"github.com/tenantzone/tenantzone/integration/internal/tool"
)

func TestAKeyWorksWithItsOwnAlgorithmAloneUntilItIsDeleted(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stacktest.SharedHost(t))
	for _, algorithm := range []string{"hmac-sha256", "hmac-sha384", "hmac-sha512"} {
		key := w.write(w.tenant.Login, "self/keys/k", fields{"algorithm": algorithm}).Key
		require.Equal(t, applied, w.try(key))
		require.Equal(t, badKey, w.try(stack.Key{File: strings.Replace(key.File, algorithm, "hmac-sha1", 1)}))
		require.NoError(t, w.tenant.Delete(t.Context(), "self/keys/k"))
		w.settle()
		require.Equal(t, badKey, w.try(key))
	}
}

func TestAnUnchangedBINDKeyFileWorksAfterImport(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stacktest.SharedHost(t))
	long := strings.Repeat("bG9uZ2VyIHRoYW4gYSBibG9j", 4)
	for _, c := range []struct {
		file, key string
		body      fields
	}{
		{"# for dhcpd\nkey DHCP_UPDATER {\n  algorithm HMAC-SHA512;\n  secret \"c2hvcnQgb25lcw==\";\n};\n", "dhcp",
			fields{"key_name": "DHCP_UPDATER", "algorithm": "HMAC-SHA512", "secret": "c2hvcnQgb25lcw==\r\n"}},
		{`key "ns1-ns2.Example.ORG." { algorithm hmac-sha256; secret "` + long + " " + long + `"; };`, "default",
			fields{"key_name": "ns1-ns2.Example.ORG.", "secret": long + " " + long}},
		{`key "a+b=c/d" { algorithm hmac-sha256; secret "` + long + `"; };`, "odd", fields{"key_name": "a+b=c/d", "secret": long}},
	} {
		handMade := stack.Key{File: c.file}
		require.Equal(t, badKey, w.try(handMade))
		imported := w.write(w.site.Operator, "tenants/tdemo/keys/"+c.key, c.body)
		require.Equal(t, c.key == "dhcp", len(imported.Warnings) > 0, "only a short secret gets a warning")
		require.Equal(t, applied, w.try(handMade))
		require.Equal(t, applied, w.try(imported.Key))
		transfer := tool.Transfer(t, w.server.Addr(), handMade, zone)
		require.True(t, transfer.Verified() && len(transfer.Answer) > 0, transfer.Text)
	}
}

// signedUpdate fails unless the reply is NOERROR, and signed with the request's secret.
func (w *world) signedUpdate(key stack.Key, text string) error {
	update := new(dns.Msg).SetUpdate(zone)
	record := []dns.RR{&dns.TXT{Hdr: dns.RR_Header{Name: "stream." + zone, Rrtype: dns.TypeTXT, Ttl: 60}, Txt: []string{text}}}
	update.RemoveRRset(record)
	update.Insert(record)
	client := dns.Client{Timeout: time.Minute, TsigSecret: key.Sign(update)}
	reply, _, err := client.Exchange(update, w.server.Addr().String())
	if err == nil && (reply.Rcode != dns.RcodeSuccess || reply.IsTsig() == nil) {
		return fmt.Errorf("the reply is %s", reply)
	}
	return err
}

func TestNoUpdateFailsWhileAClientChangesSecrets(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stacktest.SharedHost(t))
	var current atomic.Pointer[stack.Key]
	current.Store(&w.tenant.Key)
	var sent atomic.Int64
	var stop atomic.Bool
	done := make(chan struct{})
	go func() {
		defer close(done)
		for tick := time.Tick(5 * time.Millisecond); !stop.Load(); <-tick {
			if err := w.signedUpdate(*current.Load(), time.Now().String()); err != nil {
				t.Errorf("after %d updates: %v", sent.Load(), err)
				return
			}
			sent.Add(1)
		}
	}()
	defer func() {
		stop.Store(true)
		<-done
	}()
	flows := func() {
		want := sent.Load() + 20
		require.Eventually(t, func() bool { return t.Failed() || sent.Load() >= want }, 2*time.Minute, 10*time.Millisecond)
	}
	for range 3 {
		flows()
		old := *current.Load()
		next := w.write(w.tenant.Login, "self/keys/default/rotate", fields{"force": true}).Key
		require.Equal(t, old.Name, next.Name)
		flows()
		current.Store(&next)
		require.Equal(t, applied, w.try(old))
		require.Equal(t, applied, w.try(next))
	}
	flows()
	require.Equal(t, badSig, w.try(w.tenant.Key))
}

func TestAnOldSecretEndsOnTimeOrAtOnce(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stacktest.SharedHost(t))
	second := w.write(w.tenant.Login, "self/keys/default/rotate", fields{"overlap": "2s"})
	w.requireEndsAt(w.tenant.Key, timeIn(t, second, "previous_expires_at"), badSig)
	require.Equal(t, applied, w.try(second.Key))

	third := w.write(w.tenant.Login, "self/keys/default/rotate", nil)
	require.Equal(t, applied, w.try(second.Key))
	fourth := w.write(w.tenant.Login, "self/keys/default/rotate", fields{"overlap": 0})
	require.Equal(t, []string{badSig, badSig, applied}, []string{w.try(second.Key), w.try(third.Key), w.try(fourth.Key)})
}
