package signbench

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

func TestMain(m *testing.M) { stacktest.Main(m) }

func TestAWrongAnswerFailsTheRun(t *testing.T) {
	ctx, host := t.Context(), stacktest.SharedHost(t)
	engine, site, err := newEngine(ctx, host, p256)
	require.NoError(t, err)
	pki, err := newBuiltIn(ctx, site, p256)
	require.NoError(t, err)
	orders, err := engine.newOrders(ctx, 2)
	require.NoError(t, err)
	_, err = engine.send(ctx, engine.token, orders)
	require.NoError(t, err)
	require.NoError(t, engine.checkStored(ctx))

	first, second := orders[0], orders[1]
	asReused := bytes.Replace(second.answer, []byte(`"reused":false`), []byte(`"reused":true`), 1)
	for want, wrong := range map[string]order{
		"has no certificate":              {answer: []byte("{}")},
		"reused=false":                    first,
		"reused=true":                     {name: second.name, key: second.key, answer: asReused},
		"got another certificate":         {certificate: first.certificate, answer: asReused},
		"another key or name":             {name: first.name, key: second.key, answer: first.answer},
		"serial number of an earlier one": {name: first.name, key: first.key, answer: first.answer},
	} {
		require.ErrorContains(t, engine.check(&wrong), want)
	}
	require.ErrorContains(t, pki.check(&order{name: first.name, key: first.key, answer: first.answer}), "verification failure")

	_, err = engine.send(ctx, site.DNS.Token(), orders)
	require.ErrorContains(t, err, "403")
	engine.serials.Store("01", true)
	require.ErrorContains(t, engine.checkStored(ctx), "has not stored it")
}
