package keys_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
	"github.com/tenantzone/tenantzone/integration/internal/tool"
)

func TestAKeyChangesOnlyTheNamesOfItsPatterns(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stacktest.SharedHost(t))
	key := w.write(w.tenant.Login, "self/keys/some", fields{"names": `WWW,@,_acme-challenge.*,**.k8s,\*.apps,7.` + reverse}).Key
	for name, outcome := range map[string]string{
		"wWw.$": applied, "a.www.$": refused, "$": applied, "api.$": refused, `www\.k8s.$`: refused,
		"_acme-challenge.api.$": applied, "_acme-challenge.$": refused, "_acme-challenge.a.b.$": refused,
		"a.k8s.$": applied, "a.b.k8s.$": applied, "k8s.$": refused, "*.apps.$": applied, "a.apps.$": refused,
	} {
		require.Equal(t, outcome, w.update(key, zone, "add "+name+" 60 TXT hello"), name)
	}
	require.Equal(t, applied, w.update(key, reverse, "add 7.$ 60 PTR www."+zone))
	require.Equal(t, refused, w.update(key, reverse, "add 8.$ 60 PTR www."+zone))
	require.Equal(t, refused, w.update(key, reverse, "add www.$ 60 TXT hello"))
	require.Empty(t, tool.Dig(t, w.server.Addr(), "api."+zone, "TXT").Answer)
}

func TestAKeyDeletesAWholeNameOnlyIfItHasEveryTypeThere(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stacktest.SharedHost(t))
	key := w.write(w.tenant.Login, "self/keys/txt", fields{"types": "txt,TYPE65280"}).Key
	require.Equal(t, refused, w.try(key))
	require.Equal(t, applied, w.try(w.tenant.Key))
	require.Equal(t, applied, w.update(key, zone, `add www.$ 60 TYPE65280 \# 1 00`))
	require.Equal(t, refused, w.update(key, zone, "delete www.$ A"))
	require.Equal(t, refused, w.update(key, zone, "delete www.$"))
	require.Equal(t, applied, w.update(w.tenant.Key, zone, "delete www.$ A"))
	require.Equal(t, applied, w.update(key, zone, "delete www.$"))
	require.Equal(t, "NXDOMAIN", tool.Dig(t, w.server.Addr(), "www."+zone, "A").Status)
}

func TestNSAndDNAMENeedTheWholeSubtree(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stacktest.SharedHost(t))
	for _, c := range []struct{ names, outcome string }{{"lab,*.lab,old,*.old", refused}, {"lab,**.lab,old,**.old", applied}} {
		key := w.write(w.tenant.Login, "self/keys/lab", fields{"names": c.names}).Key
		require.Equal(t, c.outcome, w.update(key, zone, "add lab.$ 60 NS ns.example.org."))
		require.Equal(t, c.outcome, w.update(key, zone, "add old.$ 60 DNAME example.org."))
	}
}

func TestAScopedKeyTransfersOnlyIfItIsToldTo(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stacktest.SharedHost(t))
	for _, c := range []struct {
		body   fields
		status string
	}{
		{nil, "NOERROR"}, {fields{"names": "www"}, refused}, {fields{"transfer": true}, "NOERROR"},
		{fields{"names": "", "transfer": false}, refused},
	} {
		key := w.write(w.tenant.Login, "self/keys/k", c.body).Key
		require.Equal(t, c.status, tool.Transfer(t, w.server.Addr(), key, zone).Status, c.body)
		require.Equal(t, applied, w.try(key))
	}
}

func TestAllowUpdateFromBindsEveryKindOfKey(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stacktest.SharedHost(t))
	keys := []stack.Key{
		w.tenant.Key, w.write(w.tenant.Login, "self/keys/k", fields{"names": "www"}).Key, w.write(w.tenant.Login, "self/creds", nil).Key,
	}
	for sources, outcome := range map[string]string{"10.20.99.0/24": refused, "10.20.99.0/24,127.0.0.1": applied} {
		w.write(w.site.Operator, "tenants/tdemo", fields{"allow_update_from": sources})
		for _, key := range keys {
			require.Equal(t, outcome, w.try(key), key.Name)
		}
	}
}

func TestNoKeyReachesAnotherTenantEvenInAZoneThatItsPatternNames(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stacktest.SharedHost(t))
	const pointer = "add 7.$ 60 PTR www." + zone
	key := w.write(w.tenant.Login, "self/keys/ptr", fields{"names": "**." + reverse, "transfer": true}).Key
	cred := w.write(w.tenant.Login, "self/creds", nil).Key
	require.Equal(t, applied, w.update(key, reverse, pointer))

	w.write(w.site.Operator, "tenants/tdemo", fields{"index": "", "force": true})
	other := stacktest.Onboard(t, w.site, "tother", fields{"index": 1})
	w.settle()
	require.Equal(t, applied, w.update(other.Key, reverse, pointer))
	require.Equal(t, refused, w.try(key), "the key's only pattern lost its zone")
	for _, key := range []stack.Key{key, cred} {
		for _, foreign := range []string{reverse, other.Zone} {
			require.Equal(t, refused, w.update(key, foreign, pointer))
			require.Equal(t, refused, tool.Transfer(t, w.server.Addr(), key, foreign).Status)
		}
	}
}
