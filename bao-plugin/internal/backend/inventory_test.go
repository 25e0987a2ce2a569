package backend

import (
	"strings"
	"testing"

	"github.com/openbao/openbao/sdk/v2/logical"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/catest"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/certificates"
)

// browse returns the first label of each certificate on the page, and the whole answer.
func (m certsMount) browse(query map[string]any) (labels []string, answer map[string]any) {
	answer = m.call(logical.ReadOperation, "tenants/tdemo/inventory", query)
	for _, serial := range answer["keys"].([]string) {
		row := answer["key_info"].(map[string]any)[serial].(map[string]any)
		label, _, _ := strings.Cut(row["names"].([]string)[0], ".")
		labels = append(labels, label)
	}
	return labels, answer
}

func TestTheInventoryIsSearchedAndPagedInTheOrderOfItsEnds(t *testing.T) {
	m, _ := mountCerts(t, 0)
	sign := func(labels, ttl string) map[string]any {
		return m.call(logical.UpdateOperation, "sign/tdemo", map[string]any{"csr": catest.CSR(t), "labels": labels, "ttl": ttl})
	}
	long := strings.Repeat("x", 60) // Four such names are more than memory keeps.
	sign("third,a"+long+",b"+long+",c"+long+",d"+long+",needle", "3h")
	sign("first", "30m")
	second, first := sign("second", "2h"), sign("first", "1h")

	for _, c := range []struct {
		query map[string]any
		want  []string
	}{
		{map[string]any{"group": "revoked"}, []string{"db", "leaked", "twin"}},
		{map[string]any{"group": "replaced"}, []string{"first"}},
		{map[string]any{"search": "LEAK"}, []string{"leaked"}}, // This one is from before a restart.
		{map[string]any{"search": "leak"}, []string{"leaked"}},
		{map[string]any{"search": "needle"}, []string{"third"}},
		{map[string]any{"search": second["serial_number"]}, []string{"second"}},
		{map[string]any{"search": "db", "group": "current"}, []string{"db"}},
		{map[string]any{"search": "nothing"}, nil},
		{map[string]any{"ends_from": first["expiration"], "ends_before": second["expiration"]}, []string{"first"}},
		{map[string]any{"offset": 100}, nil},
	} {
		labels, _ := m.browse(c.query)
		require.ElementsMatch(t, c.want, labels, "%v", c.query)
	}

	labels, answer := m.browse(map[string]any{"group": "current", "offset": 1, "limit": 2})
	require.Equal(t, []string{"second", "third"}, labels)
	require.Equal(t, 5, answer["total"])
	counted := 0
	for _, day := range answer["days"].([]certificates.Day) {
		require.Zero(t, day.Start%86400)
		counted += day.Count
	}
	require.Equal(t, 5, counted)

	for field, value := range map[string]any{"group": "valid", "offset": -1, "limit": -1, "ends_from": "soon"} {
		response, _ := m.HandleRequest(t.Context(), &logical.Request{
			Operation: logical.ReadOperation, Path: "tenants/tdemo/inventory", Data: map[string]any{field: value},
		})
		require.ErrorContains(t, response.Error(), field)
	}
}
